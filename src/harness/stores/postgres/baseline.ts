// A database's rows and sequences, kept so that they can be put back under open connections.
import type pg from 'pg';
import type { Snapshot } from '../../evidence.ts';
import { quoteName } from '../sql.ts';
import { BEGIN_READING, type Marks, type Reader } from './reader.ts';
import { aggregateOf, inTransaction, type PostgresTable } from './tables.ts';

type Sequence = { name: string; value: string; called: boolean };

export class Baseline {
  private constructor(
    private schemaMark: string,
    private readonly marks: Marks,
    /** Each table's rows as the text of an array, which is exact for every type. */
    private readonly rows: Map<string, string | null>,
    private readonly sequences: Sequence[],
    private readonly snapshot: Snapshot,
  ) {}

  static of(reader: Reader): Promise<Baseline> {
    const { client } = reader;
    return inTransaction(client, BEGIN_READING, async () => {
      const snapshot = await reader.read();
      const { mark, tables } = await reader.schema();
      const rows = new Map<string, string | null>();
      for (const table of tables) rows.set(table.name, await aggregateOf(client, table, 'array_agg(t.*)'));
      return new Baseline(mark, await reader.marks(tables), rows, await sequencesOf(client), snapshot);
    });
  }

  /** Does nothing, and returns false, if the schema has changed. */
  async restore(reader: Reader, hasReaders: boolean): Promise<boolean> {
    const { client } = reader;
    const { mark, tables } = await reader.schema();
    if (mark !== this.schemaMark) return false;
    const marks = await reader.marks(tables);
    const changed = new Set(tables.filter(({ name }) => marks.get(name) !== this.marks.get(name)));
    for (const { referrers } of changed)
      for (const table of tables) if (referrers.includes(table.sql)) changed.add(table);

    if (changed.size) {
      // As a replica, it fires no trigger and checks no foreign key.
      await inTransaction(
        client,
        'BEGIN; SET LOCAL session_replication_role = replica; SET LOCAL search_path = public',
        () => this.#refill(client, [...changed], hasReaders),
      );
      const restored = await reader.marks([...changed]);
      for (const [name, each] of restored) this.marks.set(name, each);
      this.schemaMark = await reader.noteRestored(restored, this.snapshot);
    }
    await client.query(
      'SELECT setval(name::regclass, value, called) FROM json_to_recordset($1) AS s(name text, value bigint, called boolean)',
      [JSON.stringify(this.sequences)],
    );
    return true;
  }

  async #refill(client: pg.Client, tables: PostgresTable[], hasReaders: boolean): Promise<void> {
    // TRUNCATE also restores the order of a query without ORDER BY, but would wait for an open transaction.
    const emptied = tables.map(({ own }) => own);
    await client.query(hasReaders ? emptied.map((own) => `DELETE FROM ${own};`).join('') : `TRUNCATE ${emptied}`);
    for (const { name, sql, columns } of tables.filter(({ name }) => this.rows.get(name))) {
      const stored = columns.filter(({ isGenerated }) => !isGenerated).map((column) => quoteName(column.name));
      await client.query(
        `INSERT INTO ${sql} (${stored}) OVERRIDING SYSTEM VALUE SELECT ${stored} FROM unnest($1::${sql}[])`,
        [this.rows.get(name)],
      );
    }
  }
}

async function sequencesOf(client: pg.Client): Promise<Sequence[]> {
  const { rows } = await client.query<{ name: string }>(
    "SELECT oid::regclass::text AS name FROM pg_class WHERE relkind = 'S' AND relpersistence <> 't' AND pg_has_role(relowner, 'USAGE')",
  );
  const sequences: Sequence[] = [];
  for (const { name } of rows)
    sequences.push({
      name,
      ...(await client.query(`SELECT last_value AS value, is_called AS called FROM ${name}`)).rows[0],
    });
  return sequences;
}
