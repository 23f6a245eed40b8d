import type { JetStreamClient } from '@nats-io/jetstream';
import { headers, type MsgHdrs } from '@nats-io/transport-node';
import satisfies from 'semver/functions/satisfies.js';

/** A batch has a fixed cost on the server of about this many single writes. */
const MIN_BATCH = 8;
const MAX_BATCH = 500;
/** Older servers sync every message of a batch, or know no batches. */
const SYNCS_ONCE_A_BATCH = '>=2.15';

export type Write = { subject: string; data: Uint8Array | string; headers?: Record<string, string> };

type Waiting = { write: Write; resolve(sequence: number): void; reject(error: unknown): void };

type Connection = {
  js: JetStreamClient;
  serverVersion: string;
  attempt<T>(operation: () => Promise<T>): Promise<T>;
};

/**
 * Group commit for one stream. Writes that arrive while others are on their way to the disk go together as one atomic
 * batch, which the server syncs once. A write on an idle stream waits for nothing.
 */
export class Writer {
  readonly #waiting: Waiting[] = [];
  #isWriting = false;

  constructor(private readonly connection: Connection) {}

  /** Resolves with the message's sequence once it is on the disk. After a failure it may be stored all the same. */
  write(write: Write): Promise<number> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ write, resolve, reject });
      if (!this.#isWriting) void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    this.#isWriting = true;
    while (this.#waiting.length) {
      const group = this.#waiting.splice(0, MAX_BATCH);
      await this.connection
        .attempt(() => this.#writeGroup(group))
        .catch((error: unknown) => {
          for (const { reject } of group) reject(error);
        });
    }
    this.#isWriting = false;
  }

  async #writeGroup(group: Waiting[]): Promise<void> {
    const { js, serverVersion } = this.connection;
    const isWorthABatch = group.length >= MIN_BATCH && satisfies(serverVersion, SYNCS_ONCE_A_BATCH);
    // One lost compare-and-set rejects a whole batch. Written singly, each then gets its own answer.
    const last = isWorthABatch
      ? await this.connection.attempt(() => this.#writeBatch(group.map(({ write }) => write))).catch(() => null)
      : null;
    await Promise.all(
      group.map(({ write, resolve, reject }, index) => {
        if (last) return resolve(last - (group.length - 1 - index));
        return js.publish(write.subject, write.data, optionsOf(write)).then(({ seq }) => resolve(seq), reject);
      }),
    );
  }

  async #writeBatch([first, ...rest]: Write[]): Promise<number> {
    const last = rest.pop();
    if (!first || !last) throw new Error('a batch needs two writes');
    const batch = await this.connection.js.startBatch(first.subject, first.data, optionsOf(first));
    for (const write of rest) batch.add(write.subject, write.data, optionsOf(write));
    return (await batch.commit(last.subject, last.data, optionsOf(last))).seq;
  }
}

function optionsOf(write: Write): { headers: MsgHdrs } {
  const all = headers();
  for (const [name, value] of Object.entries(write.headers ?? {})) all.append(name, value);
  return { headers: all };
}
