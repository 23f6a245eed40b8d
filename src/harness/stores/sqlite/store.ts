import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../system/errors.ts';
import type { Edit } from '../../bundle/scenario.ts';
import type { Snapshot } from '../../evidence.ts';
import { Fault } from '../../fault.ts';
import { placeFile } from '../file-place.ts';
import { type Kind, type Store, type StoreRecipe, storeLocked, unreadable } from '../kind.ts';
import { loading } from '../seeds.ts';
import { buildDatabase, inScratch, opening } from './build.ts';
import { type Connection, connected, isBusy } from './connection.ts';
import { type Lent, SharedFile } from './shared-file.ts';
import { applyEdits, snapshotOf } from './tables.ts';

const LOCK_WAIT_MS = 1_000;

/** A snapshot, and the bytes that it was read from. */
type State = { bytes: Buffer; snapshot: Snapshot };

export const sqlite: Kind = async (recipe) => {
  const bytes = await buildDatabase(recipe.files);
  const snapshot = await loading('its files', () =>
    opening(bytes, (database) => snapshotOf(database, recipe.isIgnored)),
  );
  const template = { bytes, snapshot };
  return {
    async open(place) {
      const filePlace = await placeFile(recipe, place, '.db');
      const file = new SharedFile(filePlace);
      await file.replace(template.bytes);
      return new SqliteStore(filePlace.address, recipe, file, template);
    },
    async close() {},
  };
};

class SqliteStore implements Store {
  #baseline: State;
  #known: State;

  constructor(
    readonly address: string,
    private readonly recipe: StoreRecipe,
    private readonly file: SharedFile,
    private readonly template: State,
  ) {
    this.#baseline = this.#known = template;
  }

  async reset(isFresh: boolean): Promise<void> {
    if (isFresh) this.#baseline = this.template;
    const { bytes, snapshot } = this.#baseline;
    try {
      const written = await patiently(async () => (await this.file.overwrite(bytes)) ?? this.file.lend(this.#restore));
      this.#known = { bytes: written, snapshot };
    } catch (error) {
      if (error instanceof Fault && error.failure.code === 'store_locked') throw error;
      await this.file.replace(bytes).catch((cause: unknown) => Promise.reject(unreadable(messageOf(cause))));
    }
  }

  async checkpoint(): Promise<void> {
    this.#baseline = await this.#lending((file) =>
      connected(file.path, async (database) => {
        database.run('BEGIN');
        const snapshot = snapshotOf(database, this.recipe.isIgnored);
        return {
          snapshot,
          bytes: await inScratch((path) => database.copyTo(path).then(() => readFileSync(path))),
        };
      }),
    );
  }

  apply(edits: Edit[]): Promise<void> {
    const attempt = (checksKeys: boolean): Promise<void> =>
      this.#lending(({ path, isWal, allowWriting }) => {
        allowWriting();
        return connected(path, (database) => {
          database.run(`PRAGMA synchronous = OFF; PRAGMA foreign_keys = ${checksKeys}; BEGIN IMMEDIATE`);
          applyEdits(database, edits);
          commit(database);
          // A log left full would be replayed onto any file that the agent then copies over this one.
          if (isWal) database.run('PRAGMA wal_checkpoint(TRUNCATE)');
        });
      });
    // Schemas whose foreign keys cannot be checked are common, since SQLite checks none by default.
    return attempt(true).catch((error: unknown) =>
      /^(foreign key mismatch|no such table)/.test(messageOf(error)) ? attempt(false) : Promise.reject(error),
    );
  }

  snapshot(): Promise<Snapshot> {
    return this.#lending(async ({ path, contents }) => {
      const bytes = contents();
      if (!bytes.equals(this.#known.bytes)) {
        const snapshot = await connected(path, (database) => {
          database.run('BEGIN');
          return snapshotOf(database, this.recipe.isIgnored);
        });
        this.#known = { bytes, snapshot };
      }
      return this.#known.snapshot;
    });
  }

  async close(): Promise<void> {
    this.file.close();
  }

  /** A connection in WAL mode never lets go of the file, so the pages go through its log. */
  readonly #restore = async ({ path, isWal, contents }: Lent): Promise<Buffer> => {
    if (!isWal) throw new Error('database is locked');
    if (this.#known.snapshot === this.#baseline.snapshot && contents().equals(this.#known.bytes))
      return this.#known.bytes;
    try {
      await connected(path, async (database) => {
        // The backup would wait for a writer for ever.
        database.run('PRAGMA synchronous = OFF; BEGIN IMMEDIATE; ROLLBACK');
        await opening(this.#baseline.bytes, (baseline) => baseline.copyTo(path));
        database.run('PRAGMA wal_checkpoint(TRUNCATE)');
      });
    } catch (error) {
      // A new file would leave the agent writing to the old one, unseen.
      throw isBusy(error)
        ? error
        : storeLocked(`it cannot be restored while the agent has it open: ${messageOf(error)}`);
    }
    return contents();
  };

  #lending<T>(use: (file: Lent) => Promise<T>): Promise<T> {
    return patiently(() => this.file.lend(use)).catch((error: unknown) => {
      throw error instanceof Fault ? error : unreadable(messageOf(error));
    });
  }
}

function commit(database: Connection): void {
  try {
    database.run('COMMIT');
  } catch (error) {
    throw isBusy(error) ? error : new Fault('scenario', 'bad_edit', `${messageOf(error)}, after the last edit`);
  }
}

async function patiently<T>(act: () => Promise<T>): Promise<T> {
  for (const deadline = performance.now() + LOCK_WAIT_MS; performance.now() < deadline; await sleep(5)) {
    try {
      return await act();
    } catch (error) {
      if (!isBusy(error)) throw error;
    }
  }
  throw storeLocked();
}
