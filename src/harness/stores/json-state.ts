// A JSON document as collections of rows. Each field at its top is one; a document that is a list is one itself.
import { randomHex } from '../../system/digest.ts';
import type { Edit } from '../bundle/scenario.ts';
import { isRow, type Row, type Snapshot } from '../evidence.ts';
import { badEdit, collectionOf, noSuchCollection, requireMatch } from './edits.ts';
import { canonical, exactJson, replaceJsonNumbers } from './values.ts';

/** The column for an entry's name in a keyed map, and the one for an entry that is not an object. */
const [KEY, VALUE] = ['_key', '_value'];

// While a document is edited, numbers such as 1.0, which Python tells from 1, are strings that begin with this.
const NUMBER_MARK = randomHex();

function parseVerbatim(text: string): unknown {
  return JSON.parse(
    replaceJsonNumbers(text, (each) => (String(Number(each)) === each ? each : `"${NUMBER_MARK}${each}"`)),
  );
}

function printVerbatim(document: unknown): string {
  return JSON.stringify(document).replace(new RegExp(`"${NUMBER_MARK}([^"]*)"`, 'g'), '$1');
}

function plain(verbatim: unknown): unknown {
  return typeof verbatim === 'number' ? verbatim : JSON.parse(exactJson(printVerbatim(verbatim ?? null)));
}

function fieldsOf(document: unknown, store: string): Map<string, unknown> {
  return new Map(isRow(document) ? Object.entries(document) : [[store, document]]);
}

function rowsOf(collection: unknown): Row[] {
  const rowOf = (entry: unknown): Row => (isRow(entry) ? entry : { [VALUE]: entry });
  if (Array.isArray(collection)) return collection.map(rowOf);
  if (!isRow(collection)) return [rowOf(collection)];
  return Object.entries(collection).map(([key, entry]) => ({ ...rowOf(entry), [KEY]: key }));
}

function keyOf(collection: unknown, rows: Row[]): string[] {
  if (!Array.isArray(collection)) return isRow(collection) ? [KEY] : [];
  const ids = new Set(rows.map(({ id }) => id).filter((id) => typeof id === 'string' || typeof id === 'number'));
  return rows.length > 0 && ids.size === rows.length ? ['id'] : [];
}

export function collectionsOf(text: string, store: string): [string, Snapshot[string]][] {
  return [...fieldsOf(JSON.parse(exactJson(text)), store)].map(([name, collection]) => {
    const rows = rowsOf(collection);
    return [name, { key: keyOf(collection, rows), rows }];
  });
}

/** A later document's lists and maps are added to an earlier one's. */
export function mergeStates(texts: string[]): string {
  const join = (a: unknown, b: unknown): unknown => {
    if (Array.isArray(a) && Array.isArray(b)) return [...a, ...b];
    return isRow(a) && isRow(b) ? { ...a, ...b } : b;
  };
  const merge = (a: unknown, b: unknown): unknown =>
    isRow(a) && isRow(b)
      ? { ...a, ...Object.fromEntries(Object.entries(b).map(([name, value]) => [name, join(a[name], value)])) }
      : join(a, b);
  return texts.length === 1 ? (texts[0] as string) : printVerbatim(texts.map(parseVerbatim).reduce(merge, {}));
}

export function editState(text: string, store: string, edits: Edit[]): string {
  const document = parseVerbatim(text);
  const fields = fieldsOf(document, store);
  for (const edit of edits) {
    const name = collectionOf(edit);
    if (!fields.has(name)) throw noSuchCollection(edit, [...fields.keys()]);
    const collection = fields.get(name);
    fields.set(
      name,
      shapedLike(collection, editRows(rowsOf(collection), keyOf(collection, rowsOf(collection)), edit), edit),
    );
  }
  return printVerbatim(isRow(document) ? Object.fromEntries(fields) : fields.get(store));
}

function editRows(rows: Row[], [key]: string[], edit: Edit): Row[] {
  if ('put' in edit) {
    if (key && rows.some((row) => row[key] === edit.row[key])) throw badEdit(edit, `that ${key} is taken`);
    return [...rows, edit.row];
  }
  const wanted = Object.entries(edit.where).map(([column, value]) => [column, canonical(value)] as const);
  const matched = new Set(
    rows.filter((row) => wanted.every(([column, json]) => canonical(plain(row[column])) === json)),
  );
  requireMatch(edit, matched.size);
  if ('drop' in edit) return rows.filter((row) => !matched.has(row));
  return rows.map((row) => (matched.has(row) ? { ...row, ...edit.set } : row));
}

function shapedLike(collection: unknown, rows: Row[], edit: Edit): unknown {
  const entryOf = (row: Row): unknown => (Object.keys(row).join() === VALUE ? row[VALUE] : row);
  if (Array.isArray(collection)) return rows.map(entryOf);
  if (!isRow(collection)) {
    if (rows.length !== 1) throw badEdit(edit, `a single value can only have its ${VALUE} changed`);
    return entryOf(rows[0] as Row);
  }
  const entries = rows.map(({ [KEY]: key, ...row }) => [key, entryOf(row)] as const);
  if (entries.some(([key]) => typeof key !== 'string') || new Set(entries.map(([key]) => key)).size < rows.length)
    throw badEdit(edit, `each row of a keyed map needs a string of its own in "${KEY}"`);
  return Object.fromEntries(entries);
}
