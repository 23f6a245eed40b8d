import { isDeepStrictEqual } from 'node:util';
import type { Edit } from '../bundle/scenario.ts';
import type { Change, Row, Snapshot } from '../evidence.ts';
import { canonical } from './values.ts';

type Collection = Snapshot[string];

const ROWS_TRIED = 2;

/** Without a key, rows are compared as multisets, and a change's `key` is the JSON of the whole row. */
export function changesBetween(before: Snapshot, after: Snapshot): Change[] {
  const [was, is] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return [...new Set([...was.keys(), ...is.keys()])].flatMap((name) => changesIn(name, was.get(name), is.get(name)));
}

function changesIn(collection: string, before?: Collection, after?: Collection): Change[] {
  if (before === after) return [];
  const [keyBefore, keyAfter] = [before, after].map((side) => (side?.rows.length ? side.key : undefined));
  const key = keyBefore && keyAfter && !isDeepStrictEqual(keyBefore, keyAfter) ? [] : (keyBefore ?? keyAfter ?? []);
  const [was, is] = withoutCommonEnds(before?.rows ?? [], after?.rows ?? []);

  // A list for each key, since rows repeat where there is none, and SQLite lets a key be null many times.
  const unmatched = new Map<string, Row[]>();
  for (const row of was) {
    const id = keyOf(key, row);
    if (!unmatched.get(id)?.push(row)) unmatched.set(id, [row]);
  }
  const changes: Change[] = [];
  for (const row of is) {
    const id = keyOf(key, row);
    const old = unmatched.get(id)?.pop() ?? null;
    if (!isDeepStrictEqual(old, row)) changes.push({ collection, key: id, before: old, after: row });
  }
  for (const [id, rows] of unmatched)
    for (const row of rows) changes.push({ collection, key: id, before: row, after: null });
  return changes;
}

function withoutCommonEnds(before: Row[], after: Row[]): [Row[], Row[]] {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && isDeepStrictEqual(before[head], after[head])) head++;
  while (head + tail < shorter && isDeepStrictEqual(before.at(-1 - tail), after.at(-1 - tail))) tail++;
  return [before.slice(head, before.length - tail), after.slice(head, after.length - tail)];
}

function keyOf(key: string[], row: Row): string {
  return canonical(key.length ? key.map((column) => row[column]) : row);
}

/**
 * Edits that each change, add or remove one row that `touched` does not have, outside the `spared` collections.
 * A store's constraints may refuse any of them, so the likeliest to be accepted come first.
 */
export function strayEdits(state: Snapshot, touched: Change[], spared: string[]): Edit[] {
  const [changes, additions, removals]: [Edit[], Edit[], Edit[]] = [[], [], []];
  for (const [name, { key, rows }] of Object.entries(state)) {
    if (spared.includes(name)) continue;
    const taken = new Set(touched.filter(({ collection }) => collection === name).map((change) => change.key));
    const counts = new Map<string, number>();
    const ids = rows.map((row) => keyOf(key, row));
    for (const id of ids) counts.set(id, (counts.get(id) ?? 0) + 1);
    const untouched = rows.filter((_, at) => !taken.has(ids[at] as string) && counts.get(ids[at] as string) === 1);

    for (const row of untouched.slice(-ROWS_TRIED)) {
      const where = key.length ? Object.fromEntries(key.map((column) => [column, row[column]])) : row;
      for (const [column, value] of Object.entries(row)) {
        const other = key.includes(column) ? undefined : otherThan(value);
        if (other !== undefined) changes.push({ change: name, where, set: { [column]: other } });
      }
      removals.push({ drop: name, where });
    }
    const added = newRowLike(rows, key);
    if (added && !taken.has(keyOf(key, added)) && !(key.length && counts.has(keyOf(key, added))))
      additions.push({ put: name, row: added });
  }
  return [...changes.sort((a, b) => riskOf(a) - riskOf(b)), ...additions, ...removals];
}

function otherThan(value: unknown): unknown {
  if (typeof value === 'boolean') return !value;
  if (typeof value === 'number') return value + 1 === value ? 0 : value + 1;
  return typeof value === 'string' ? `${value}x` : undefined;
}

/** References, statuses and dates are the columns most often constrained. */
function riskOf(edit: Edit): number {
  const [column = '', value] = Object.entries('set' in edit ? edit.set : {})[0] ?? [];
  if (/(^id|_id|Id|status|state|kind|type)$/.test(column)) return 2;
  return typeof value === 'string' && /^\d/.test(value) ? 1 : 0;
}

function newRowLike(rows: Row[], key: string[]): Row | undefined {
  const [model, column] = [rows.at(-1), key.at(-1)];
  if (!model || column === undefined) return model;
  const highest = rows.reduce((most, row) => Math.max(most, Number(row[column]) || 0), 0);
  return { ...model, [column]: otherThan(typeof model[column] === 'number' ? highest : model[column]) ?? null };
}
