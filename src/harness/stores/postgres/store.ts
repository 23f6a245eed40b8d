// One world's database. Assay opens it as the agent's own role, so the agent's triggers gain nothing by running for us.
import { connect, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { randomHex } from '../../../system/digest.ts';
import { codeOf, messageOf } from '../../../system/errors.ts';
import type { Edit } from '../../bundle/scenario.ts';
import type { Snapshot } from '../../evidence.ts';
import { Fault } from '../../fault.ts';
import { type Store, type StorePlace, type StoreRecipe, storeLocked, unreadable } from '../kind.ts';
import { Baseline } from './baseline.ts';
import { Reader } from './reader.ts';
import { runScript, statementsOf } from './script.ts';
import type { Login, Server } from './server.ts';
import { applyEdits, LOCK_NOT_AVAILABLE } from './tables.ts';

/** The template database, and the role that owns what is in it. Each world's role is a member. */
export const TEMPLATE = 'assay_template';

/** These outrank whatever the agent sets for its role or database. */
const SESSION = Object.entries({
  search_path: 'pg_catalog',
  timezone: 'UTC',
  datestyle: 'ISO',
  intervalstyle: 'iso_8601',
  bytea_output: 'hex',
  extra_float_digits: 1,
  row_security: 'off',
  synchronize_seqscans: 'off',
  max_parallel_workers_per_gather: 0,
  lock_timeout: '2s',
  statement_timeout: '60s',
})
  .map(([name, value]) => `-c ${name}=${value}`)
  .join(' ');

const END_TRANSACTIONS = `
SELECT CASE WHEN $1 OR backend_xid IS NOT NULL THEN pg_terminate_backend(pid) END AS ended FROM pg_stat_activity
WHERE usename = session_user AND pid <> pg_backend_pid() AND xact_start IS NOT NULL`;

export class PostgresStore implements Store {
  address = '';
  readonly #login: Login = { name: `world_${randomHex(12)}`, password: randomHex() };
  readonly #sockets = new Set<Socket>();
  #reader: Reader | undefined;
  #baseline: Baseline | undefined;
  /** The checkpoint, for when rows alone do not restore it. */
  #dump: string | undefined;

  private constructor(
    private readonly server: Server,
    private readonly recipe: StoreRecipe,
  ) {}

  static async open(server: Server, recipe: StoreRecipe, { box }: StorePlace): Promise<PostgresStore> {
    const store = new PostgresStore(server, recipe);
    const { name, password } = store.#login;
    await server.asSuperuser([`CREATE ROLE ${name} LOGIN IN ROLE ${TEMPLATE}`]);
    await store.#recreate();
    store.address = `postgresql://${name}:${password}@127.0.0.1:${await box.listen((socket) => store.#relay(socket))}/${name}`;
    return store;
  }

  async reset(isFresh: boolean): Promise<void> {
    if (isFresh && this.#dump !== undefined) this.#dump = this.#baseline = undefined;
    // However a restoration in place fails, starting over mends it.
    if (await this.#using((reader) => this.#restoreRows(reader)).catch(() => false)) return;
    const dump = this.#dump;
    if (dump === undefined) return this.#recreate().catch(asFault);
    await this.#using((reader) => this.#restoreDump(reader, dump)).catch((error: unknown) => {
      throw storeLocked(`it cannot be restored while the agent has it open: ${messageOf(error)}`);
    });
  }

  checkpoint(): Promise<void> {
    return this.#using(async (reader) => {
      this.#baseline = await Baseline.of(reader);
      this.#dump = await this.server.dump(this.#login);
    });
  }

  apply(edits: Edit[]): Promise<void> {
    return this.#using(async (reader) => applyEdits(reader.client, (await reader.schema()).tables, edits));
  }

  snapshot(): Promise<Snapshot> {
    return this.#using((reader) => reader.snapshot());
  }

  async close(): Promise<void> {
    for (const socket of this.#sockets) socket.destroy();
    await this.#disconnect();
    const { name } = this.#login;
    // The server may have gone first, and all of this with it.
    await this.server.asSuperuser([`DROP DATABASE ${name} (FORCE)`, `DROP ROLE ${name}`]).catch(() => {});
  }

  #relay(socket: Socket): void {
    this.#sockets.add(socket.setNoDelay().once('close', () => this.#sockets.delete(socket)));
    pipeline(socket, connect(this.server.socket), socket, () => socket.destroy());
  }

  async #restoreRows(reader: Reader): Promise<boolean> {
    const { rows } = await reader.client.query(END_TRANSACTIONS, [false]);
    return (
      this.#baseline?.restore(
        reader,
        rows.some(({ ended }) => !ended),
      ) ?? false
    );
  }

  async #restoreDump(reader: Reader, dump: string): Promise<void> {
    const { client } = reader;
    await client.query(END_TRANSACTIONS, [true]);
    await client.query(`DROP OWNED BY CURRENT_USER, ${TEMPLATE} CASCADE; CREATE SCHEMA IF NOT EXISTS public`);
    await runScript(client, 'the checkpoint', statementsOf(dump));
    await client.query('RESET ALL');
    this.#baseline = await Baseline.of(reader);
  }

  async #recreate(): Promise<void> {
    const { name, password } = this.#login;
    await this.#disconnect();
    await this.server.asSuperuser([
      `DROP DATABASE IF EXISTS ${name} (FORCE)`,
      `ALTER ROLE ${name} PASSWORD '${password}'; ALTER ROLE ${name} RESET ALL`,
      `CREATE DATABASE ${name} OWNER ${name} TEMPLATE ${TEMPLATE} STRATEGY file_copy`,
    ]);
    this.#baseline = await this.#using(Baseline.of);
  }

  async #using<T>(use: (reader: Reader) => Promise<T>): Promise<T> {
    try {
      this.#reader ??= new Reader(await this.server.connect(this.#login, SESSION), this.recipe.isIgnored);
      return await use(this.#reader);
    } catch (error) {
      if (!(error instanceof Fault)) await this.#disconnect();
      return asFault(error);
    }
  }

  async #disconnect(): Promise<void> {
    await this.#reader?.client.end();
    this.#reader = undefined;
  }
}

function asFault(error: unknown): never {
  if (error instanceof Fault) throw error;
  throw codeOf(error) === LOCK_NOT_AVAILABLE ? storeLocked() : unreadable(messageOf(error));
}
