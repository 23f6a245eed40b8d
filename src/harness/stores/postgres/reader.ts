// Follows a database, and reads again only what has changed.
import type pg from 'pg';
import type { Snapshot } from '../../evidence.ts';
import { MAX_ROWS, tooLarge } from '../kind.ts';
import { collectionOf, inTransaction, type PostgresTable, tablesOf } from './tables.ts';

/** Any write makes a row version with a new writer or place, and so changes this. */
const MARK = "count(*) || ':' || coalesce(sum(hashtextextended(xmin::text || ctid::text, 0)), 0)";

const FIRST_USER_OID = 16_384;
const CATALOGUES = Object.entries({
  oid: 'class constraint trigger proc type namespace rewrite enum policy attrdef extension largeobject_metadata',
  attrelid: 'attribute',
  indexrelid: 'index',
  seqrelid: 'sequence',
}).flatMap(([id, names]) =>
  names.split(' ').map((name) => `SELECT xmin, ctid FROM pg_${name} WHERE ${id} >= ${FIRST_USER_OID}`),
);
const SCHEMA_MARK = {
  name: 'schema',
  text: `SELECT ${MARK} AS mark FROM (${CATALOGUES.join(' UNION ALL ')}) versions`,
};

export const BEGIN_READING = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY';

/** By table. A mark begins with the number of rows. */
export type Marks = Map<string, string>;

export class Reader {
  #schema = { mark: '', tables: [] as PostgresTable[] };
  #known = new Map<string, { mark: string; collection: Snapshot[string] }>();

  constructor(
    readonly client: pg.Client,
    private readonly isIgnored: (collection: string) => boolean,
  ) {}

  async schema(): Promise<{ mark: string; tables: PostgresTable[] }> {
    const mark = await this.#schemaMark();
    if (mark !== this.#schema.mark) {
      this.#schema = { mark, tables: await tablesOf(this.client) };
      this.#known.clear();
    }
    return this.#schema;
  }

  async marks(tables: PostgresTable[]): Promise<Marks> {
    const marks = tables.map(({ name, own }) => {
      const limit = this.isIgnored(name) ? 'ALL' : MAX_ROWS + 1;
      return `(SELECT ${MARK} FROM (SELECT xmin, ctid FROM ${own} LIMIT ${limit}) versions)`;
    });
    const { rows } = await this.client.query(`SELECT ARRAY[${marks}]::text[] AS marks`);
    return new Map(tables.map(({ name }, at) => [name, rows[0].marks[at]]));
  }

  snapshot(): Promise<Snapshot> {
    return inTransaction(this.client, BEGIN_READING, () => this.read());
  }

  /** Within the caller's transaction. */
  async read(): Promise<Snapshot> {
    const tables = (await this.schema()).tables.filter(({ name }) => !this.isIgnored(name));
    const marks = await this.marks(tables);
    if ([...marks.values()].reduce((sum, mark) => sum + Number.parseInt(mark, 10), 0) > MAX_ROWS) throw tooLarge();
    for (const table of tables) {
      const mark = marks.get(table.name) as string;
      if (this.#known.get(table.name)?.mark !== mark)
        this.#known.set(table.name, { mark, collection: await collectionOf(this.client, table) });
    }
    return Object.fromEntries(tables.map(({ name }) => [name, this.#known.get(name)?.collection as Snapshot[string]]));
  }

  /** Takes note that we have put back these tables' rows and changed no definition. Returns the schema's new mark. */
  async noteRestored(marks: Marks, snapshot: Snapshot): Promise<string> {
    for (const [name, collection] of Object.entries(snapshot))
      if (marks.has(name)) this.#known.set(name, { mark: marks.get(name) as string, collection });
    this.#schema = { ...this.#schema, mark: await this.#schemaMark() };
    return this.#schema.mark;
  }

  async #schemaMark(): Promise<string> {
    return (await this.client.query(SCHEMA_MARK)).rows[0].mark;
  }
}
