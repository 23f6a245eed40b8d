// Reads and edits the tables of a PostgreSQL database.
import type pg from 'pg';
import { codeOf, messageOf } from '../../../system/errors.ts';
import type { Edit } from '../../bundle/scenario.ts';
import type { Row, Snapshot } from '../../evidence.ts';
import { badEdit, requireMatch } from '../edits.ts';
import { MAX_STORE_BYTES, tooLarge } from '../kind.ts';
import { type Column, type Dialect, quoteName, statementFor, type Table } from '../sql.ts';
import { blobOf, bytesOf, exactJson } from '../values.ts';

type PostgresColumn = Column & { isGenerated: boolean; sequence: string | null };

export type PostgresTable = Omit<Table, 'columns'> & {
  columns: PostgresColumn[];
  /** For a FROM clause: without the rows of tables that inherit from it. */
  own: string;
  /** The `sql` of each table with a foreign key to it. */
  referrers: string[];
};

export const LOCK_NOT_AVAILABLE = '55P03';

const TABLES = `
WITH named AS (
  SELECT c.oid, c.relkind, format('%I.%I', nspname, relname) AS sql,
    CASE nspname WHEN 'public' THEN relname::text ELSE nspname || '.' || relname END AS name
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't' AND pg_has_role(relowner, 'USAGE'))
SELECT name, sql, CASE relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || sql AS own,
  ARRAY(SELECT attname::text FROM pg_constraint, unnest(conkey) WITH ORDINALITY k(number, place), pg_attribute
    WHERE conrelid = t.oid AND contype = 'p' AND attrelid = t.oid AND attnum = number ORDER BY place) AS key,
  (SELECT coalesce(json_agg(json_build_object('name', attname, 'type', coalesce(base.typname, type.typname),
      'isGenerated', attgenerated <> '', 'sequence', pg_get_serial_sequence(sql, attname)) ORDER BY attnum), '[]')
    FROM pg_attribute JOIN pg_type type ON type.oid = atttypid LEFT JOIN pg_type base ON base.oid = type.typbasetype
    WHERE attrelid = t.oid AND attnum > 0 AND NOT attisdropped) AS columns,
  ARRAY(SELECT r.sql FROM pg_constraint JOIN named r ON r.oid = coalesce(pg_partition_root(conrelid), conrelid)
    WHERE contype = 'f' AND coalesce(pg_partition_root(confrelid), confrelid) = t.oid) AS referrers
FROM named t ORDER BY name COLLATE "C"`;

export async function tablesOf(client: pg.Client): Promise<PostgresTable[]> {
  return (await client.query<PostgresTable>(TABLES)).rows;
}

/** The text of an aggregate over the table's rows, `t.*`, or null if it has none. */
export async function aggregateOf(
  client: pg.Client,
  { own }: PostgresTable,
  aggregate: string,
): Promise<string | null> {
  const { rows } = await client.query<{ size: number | null; text: string | null }>(
    `SELECT octet_length(text) AS size, CASE WHEN octet_length(text) <= $1 THEN text END AS text
     FROM (SELECT ${aggregate}::text AS text FROM ${own} t) whole`,
    [MAX_STORE_BYTES],
  );
  if ((rows[0]?.size ?? 0) > MAX_STORE_BYTES) throw tooLarge();
  return rows[0]?.text ?? null;
}

export async function collectionOf(client: pg.Client, table: PostgresTable): Promise<Snapshot[string]> {
  const order = table.key.length ? `ORDER BY ${table.key.map((name) => `t.${quoteName(name)}`)}` : '';
  const rows: Row[] = JSON.parse(exactJson((await aggregateOf(client, table, `json_agg(t.* ${order})`)) ?? '[]'));
  for (const { name } of table.columns.filter(({ type }) => type === 'bytea'))
    for (const row of rows) row[name] &&= blobOf(Buffer.from(String(row[name]).slice('\\x'.length), 'hex'));
  return { key: table.key, rows };
}

/** All of them, or none. */
export async function applyEdits(client: pg.Client, tables: PostgresTable[], edits: Edit[]): Promise<void> {
  const shapeOf = (edit?: Edit): string =>
    edit && 'put' in edit ? JSON.stringify([edit.put, Object.keys(edit.row)]) : '';
  // Triggers expect the search path that the agent has.
  await inTransaction(client, 'BEGIN; SET LOCAL search_path = public', async () => {
    for (const [at, edit] of edits.entries()) {
      const refuse = (error: unknown): never => {
        throw codeOf(error) === LOCK_NOT_AVAILABLE ? error : badEdit(edit, messageOf(error));
      };
      requireMatch(edit, (await client.query(statementFor(edit, tables, dialect)).catch(refuse)).rowCount ?? 0);
      if ('put' in edit && shapeOf(edit) !== shapeOf(edits[at + 1]))
        await advanceSequences(
          client,
          tables.filter(({ name }) => name === edit.put),
        );
      if (at === edits.length - 1) await client.query('SET CONSTRAINTS ALL IMMEDIATE').catch(refuse);
    }
  });
}

/** Past the ids that rows were given by hand, as SQLite does, so that the agent's next row does not collide. */
export async function advanceSequences(client: pg.Client, tables: PostgresTable[]): Promise<void> {
  for (const { sql, columns } of tables) {
    for (const { name, sequence } of columns.filter(({ type, sequence }) => sequence && /^int\d$/.test(type))) {
      const highest = `max(${quoteName(name)})`;
      await client.query(
        `SELECT setval($1, ${highest}) FROM ${sql} HAVING ${highest} >= (SELECT last_value FROM ${sequence})`,
        [sequence],
      );
    }
  }
}

export async function inTransaction<T>(client: pg.Client, begin: string, act: () => Promise<T>): Promise<T> {
  await client.query(begin);
  try {
    const result = await act();
    await client.query('COMMIT');
    return result;
  } catch (error) {
    await client.query('ROLLBACK').catch(() => {});
    throw error;
  }
}

const isJson = ({ type }: Column): boolean => type === 'json' || type === 'jsonb';

const dialect: Dialect = {
  parameter: (position) => `$${position}`,
  override: 'OVERRIDING SYSTEM VALUE',
  encode: (value, column) => (value !== null && isJson(column) ? JSON.stringify(value) : (bytesOf(value) ?? value)),
  equals: (column, parameter) => `${quoteName(column.name)}${isJson(column) ? '::jsonb' : ''} = ${parameter}`,
};
