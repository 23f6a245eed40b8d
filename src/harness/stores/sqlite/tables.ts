// Reads and edits an open SQLite database.
import { randomHex } from '../../../system/digest.ts';
import { messageOf } from '../../../system/errors.ts';
import type { Edit } from '../../bundle/scenario.ts';
import type { Row, Snapshot } from '../../evidence.ts';
import { badEdit, requireMatch } from '../edits.ts';
import { MAX_ROWS, tooLarge } from '../kind.ts';
import { type Column, type Dialect, namesOf, quoteName, statementFor, type Table } from '../sql.ts';
import { blobOf, bytesOf, exactJson } from '../values.ts';
import { type Connection, isBusy } from './connection.ts';

export type SqliteColumn = Column & { notnull: number; dflt_value: string | null; pk: number; hidden: number };
export type SqliteTable = Omit<Table, 'columns'> & { columns: SqliteColumn[] };

// The library cuts text off at a NUL, so such text comes out as JSON, after this.
const ESCAPED = randomHex();

/** A run reads one schema thousands of times. */
let latest: { schema: string; tables: SqliteTable[] } | undefined;

/** With full-text and R-tree tables, but not the tables that hold their indexes. */
export function tablesOf(database: Connection): SqliteTable[] {
  const schema = JSON.stringify(database.run('SELECT emit(sql) FROM sqlite_schema'));
  if (latest?.schema !== schema) latest = { schema, tables: readTables(database) };
  return latest.tables;
}

function readTables(database: Connection): SqliteTable[] {
  const listed = database.select<Column>(
    ['name'],
    "pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*'",
  );
  return namesOf(listed)
    .sort()
    .map((name) => {
      const columns = database.select<SqliteColumn>(
        ['name', 'type', 'notnull', 'dflt_value', 'pk', 'hidden'],
        'pragma_table_xinfo(bound(1)) WHERE hidden <> 1',
        name,
      );
      const key = columns.filter(({ pk }) => pk > 0).sort((a, b) => a.pk - b.pk);
      return { name, sql: quoteName(name), key: namesOf(key), columns };
    });
}

export function rowsOf(database: Connection, { sql, columns }: Table): Row[] {
  const [names, decoders] = [namesOf(columns), columns.map(decoderFor)];
  const fields = names
    .map(quoteName)
    .map(
      (name) => `iif(typeof(${name}) = 'text' AND instr(${name}, char(0)), bound(1) || json_quote(${name}), ${name})`,
    );
  return database
    .run(`SELECT emit(${fields}) FROM ${sql}`, [ESCAPED])
    .map((values) => Object.fromEntries(names.map((name, at) => [name, decoders[at]?.(values[at])])));
}

export function snapshotOf(database: Connection, isIgnored: (collection: string) => boolean): Snapshot {
  const tables = tablesOf(database).filter(({ name }) => !isIgnored(name));
  const counts = tables.map(({ sql }) => Number(database.run(`SELECT emit(count(*)) FROM ${sql}`)[0]?.[0]));
  if (counts.reduce((sum, count) => sum + count, 0) > MAX_ROWS) throw tooLarge();
  return Object.fromEntries(tables.map((table) => [table.name, { key: table.key, rows: rowsOf(database, table) }]));
}

/** Within the caller's transaction. */
export function applyEdits(database: Connection, edits: Edit[]): void {
  const tables = tablesOf(database);
  for (const edit of edits) {
    const { text, values } = statementFor(edit, tables, dialect);
    let matched: unknown;
    try {
      matched = database.run(`${text}; SELECT emit(changes())`, values)[0]?.[0];
    } catch (error) {
      throw isBusy(error) ? error : badEdit(edit, messageOf(error));
    }
    requireMatch(edit, Number(matched));
  }
}

const isJson = ({ type }: Column): boolean => /^json/i.test(type);

function decoderFor(column: Column): (value: unknown) => unknown {
  const [holdsBooleans, holdsJson] = [/^bool/i.test(column.type), isJson(column)];
  return (value) => {
    if (typeof value === 'string' && value.startsWith(ESCAPED)) return JSON.parse(value.slice(ESCAPED.length));
    if (typeof value === 'string') return holdsJson ? parseIfJson(value) : value;
    if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
    if (typeof value !== 'bigint') return value && blobOf(value as Uint8Array);
    if (holdsBooleans && (value === 0n || value === 1n)) return value === 1n;
    return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  };
}

function parseIfJson(text: string): unknown {
  try {
    return JSON.parse(exactJson(text));
  } catch {
    return text;
  }
}

const dialect: Dialect = {
  parameter: (position) => `bound(${position})`,
  override: '',
  encode(value, column) {
    if (value === null) return null;
    const bytes = bytesOf(value);
    // The library would take an empty Buffer for null.
    if (bytes) return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    if (typeof value === 'object' || isJson(column)) return JSON.stringify(value);
    // A JavaScript number would be bound as a real, which a text column keeps as "1.0".
    return typeof value === 'boolean' || Number.isSafeInteger(value) ? BigInt(value as number) : value;
  },
  equals(column, parameter) {
    const name = quoteName(column.name);
    return `${isJson(column) ? `iif(json_valid(${name}), json(${name}), json_quote(${name}))` : name} = ${parameter}`;
  },
};
