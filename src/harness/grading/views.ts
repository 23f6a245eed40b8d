// The `world` that a check, a ready or a setup is handed.
import { isDeepStrictEqual } from 'node:util';
import type { Edit } from '../bundle/scenario.ts';
import type { Change, Row, Snapshot } from '../evidence.ts';
import type { Task } from './examination.ts';

type Collection = Snapshot[string];

/** The task is this call's own copy. The snapshot is shared, so its rows are frozen and each list is new. */
export function argumentsFor(task: Task, snapshot: Snapshot): unknown[] {
  const { role, changes, calls, transcript, expected, edits } = task;
  const names = [...new Set([...Object.keys(snapshot), ...changes.map(({ collection }) => collection)])];
  const find = (name: string): Collection => {
    if (!names.includes(name)) {
      throw new Error(`there is no collection ${JSON.stringify(name)}; there are: ${names.join(', ') || 'none'}`);
    }
    return snapshot[name] ?? { key: [], rows: [] };
  };
  const before = (name: string): Row[] => [...find(name).rows];
  if (role === 'ready') return [{ state: before }, expected];
  if (role === 'setup') return [editable(before, edits), expected];

  const ownChanges = frozen(structuredClone(changes));
  const state = (name: string): Row[] =>
    changed(
      find(name),
      ownChanges.filter(({ collection }) => collection === name),
    );
  const parsedCalls = calls.map((call) => ({ ...call, value: parsed(call.result) }));
  return [{ state, before, changes, transcript }, parsedCalls, expected];
}

export function frozen<T>(value: T): T {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
  return value;
}

function changed({ key, rows }: Collection, changes: Change[]): Row[] {
  const identify = (row: Row): string => JSON.stringify(key.length > 0 ? key.map((column) => row[column]) : row);
  const pending = new Map<string, Change[]>();
  for (const change of changes) {
    if (!change.before) continue;
    const id = identify(change.before);
    if (!pending.get(id)?.push(change)) pending.set(id, [change]);
  }
  const afterOf = (row: Row): Row | null => {
    const alike = pending.get(identify(row)) ?? [];
    const index = alike.findLastIndex(({ before }) => isDeepStrictEqual(before, row));
    return index < 0 ? row : (alike.splice(index, 1)[0] as Change).after;
  };
  const added = changes.filter(({ before }) => !before).map(({ after }) => after);
  return [...(pending.size > 0 ? rows.map(afterOf) : rows), ...added].filter((row) => row !== null);
}

function editable(before: (name: string) => Row[], edits: Edit[]): object {
  // Copied at once, since a loop may go on to change the same object.
  const note = (edit: Edit): void => void edits.push(frozen(JSON.parse(JSON.stringify(edit, requireValue))));
  edits.forEach(frozen);
  return {
    state: (name: string) => edits.reduce((rows, edit) => edited(rows, name, edit), before(name)),
    put: (put: string, row: Row) => note({ put, row }),
    change: (change: string, where: Row, set: Row) => note({ change, where, set }),
    drop: (drop: string, where: Row = {}) => note({ drop, where }),
  };
}

/** JSON would leave it out, and `where: { id: undefined }` would then match every row. */
function requireValue(name: string, value: unknown): unknown {
  if (value === undefined) throw new Error(`"${name}" is undefined in an edit`);
  return value;
}

function edited(rows: Row[], name: string, edit: Edit): Row[] {
  if ('put' in edit) return edit.put === name ? [...rows, edit.row] : rows;
  const matches = (row: Row): boolean =>
    Object.entries(edit.where).every(([column, value]) => isDeepStrictEqual(row[column], value));
  if ('drop' in edit) return edit.drop === name ? rows.filter((row) => !matches(row)) : rows;
  return edit.change === name ? rows.map((row) => (matches(row) ? frozen({ ...row, ...edit.set }) : row)) : rows;
}

function parsed(result: string | null): unknown {
  try {
    return JSON.parse(result ?? 'null');
  } catch {
    return result;
  }
}
