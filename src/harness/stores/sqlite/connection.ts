import { backup, constants, DatabaseSync, type DatabaseSyncInstance } from '@photostructure/sqlite';
import { messageOf } from '../../../system/errors.ts';
import { MAX_STORE_BYTES } from '../kind.ts';
import { quoteName } from '../sql.ts';

/** These name a folder, or lift a limit, or reach beyond one connection. */
const FORBIDDEN_PRAGMAS = /_directory$|_heap_limit$|^max_page_count$/i;
const DEFAULT_PAGE_BYTES = 4_096;

export function isBusy(error: unknown): boolean {
  return /database is locked/.test(messageOf(error));
}

/**
 * No SQL that runs on it can reach another file. Values go in as `bound(n)` and come out through `emit()`, because
 * the library cannot finalise a prepared statement, and one would keep the file and its locks until it is collected.
 */
export class Connection {
  readonly #database: DatabaseSyncInstance;
  #bound: unknown[] = [];
  #emitted: unknown[][] = [];

  constructor(path: string) {
    this.#database = new DatabaseSync(path, {
      enableForeignKeyConstraints: false,
      enableDoubleQuotedStringLiterals: true,
      // The sqlite3 shell's .dump restores virtual tables by writing to the schema.
      defensive: false,
      limits: { length: MAX_STORE_BYTES },
    });
    this.#database.function('bound', { directOnly: true, deterministic: true }, (n: number) => this.#bound[n - 1]);
    this.#database.function(
      'emit',
      { directOnly: true, varargs: true, useBigIntArguments: true },
      (...row: unknown[]) => this.#emitted.push(row),
    );
    this.#guard();
  }

  get isInTransaction(): boolean {
    return this.#database.isTransaction;
  }

  /** Returns what was emitted, with integers as BigInts. */
  run(sql: string, values: unknown[] = []): unknown[][] {
    [this.#bound, this.#emitted] = [values, []];
    this.#database.exec(sql);
    return this.#emitted;
  }

  /** The named fields of a catalogue, or of any other source whose integers are small. */
  select<T>(fields: (keyof T & string)[], from: string, ...values: unknown[]): T[] {
    return this.run(`SELECT emit(${fields.map(quoteName)}) FROM ${from}`, values).map(
      (row) =>
        Object.fromEntries(row.map((each, at) => [fields[at], typeof each === 'bigint' ? Number(each) : each])) as T,
    );
  }

  /** Ends SQL that would insert for ever. */
  limitSize(): void {
    this.#database.setAuthorizer(null);
    this.#database.exec(`PRAGMA max_page_count = ${MAX_STORE_BYTES / DEFAULT_PAGE_BYTES}`);
    this.#guard();
  }

  /** Waits for as long as either database is locked. */
  async copyTo(path: string): Promise<void> {
    await backup(this.#database, path, { rate: -1 });
  }

  close(): void {
    this.#database.close();
  }

  #guard(): void {
    this.#database.setAuthorizer((action, first) => {
      // A plain VACUUM attaches a database with no name.
      const isForbidden =
        (action === constants.SQLITE_ATTACH && first !== '') ||
        (action === constants.SQLITE_PRAGMA && FORBIDDEN_PRAGMAS.test(first ?? ''));
      return isForbidden ? constants.SQLITE_DENY : constants.SQLITE_OK;
    });
  }
}

export async function connected<T>(path: string, use: (database: Connection) => T | Promise<T>): Promise<T> {
  const database = new Connection(path);
  try {
    return await use(database);
  } finally {
    database.close();
  }
}
