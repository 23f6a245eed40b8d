import { JetStreamApiError, type JsMsg, PubHeaders } from '@nats-io/jetstream';
import { decode, encode } from './codec.ts';
import type { Link } from './link.ts';
import { read, type StreamName, streamId } from './streams.ts';

/** A cluster answers with the second code while the competing write is still being replicated. */
const WRONG_REVISION = [10071, 10164];

export type Row<T> = { key: string; value: T; revision: number };

/** A stream that keeps one value for each key, written by compare-and-set. No call here is retried. */
export class Table<T> {
  readonly #prefix: string;

  constructor(
    private readonly link: Link,
    private readonly name: StreamName,
  ) {
    this.#prefix = `assay.${name}.`;
  }

  async get(key: string): Promise<Row<T> | null> {
    const manager = await this.link.js.jetstreamManager(false);
    const message = await manager.streams.getMessage(streamId(this.name), { last_by_subj: this.#prefix + key });
    return message && { key, value: decode<T>(message.data), revision: message.seq };
  }

  /** Returns the new revision, or null if the key was not at `expected`. Revision 0 means that there is no value. */
  swap(key: string, value: T, expected: number): Promise<number | null> {
    return this.swapBytes(key, encode(value), expected);
  }

  async swapBytes(
    key: string,
    bytes: Uint8Array,
    expected: number,
    extra?: Record<string, string>,
  ): Promise<number | null> {
    try {
      const headers = { ...extra, [PubHeaders.ExpectedLastSubjectSequenceHdr]: String(expected) };
      return await this.link.write({ subject: this.#prefix + key, data: bytes, headers });
    } catch (error) {
      if (error instanceof JetStreamApiError && WRONG_REVISION.includes(error.code)) return null;
      throw error;
    }
  }

  put(key: string, value: T): Promise<number> {
    return this.link.write({ subject: this.#prefix + key, data: encode(value) });
  }

  /** The latest value of each matching key, least recently written first. */
  async scan(filter: string): Promise<Row<T>[]> {
    const rows = new Map<string, Row<T>>();
    for await (const message of read(this.link, this.name, filter)) rows.set(message.subject, this.#rowOf(message));
    return [...rows.values()];
  }

  /** Every current value, then every change. */
  async *watch(signal: AbortSignal): AsyncGenerator<Row<T>> {
    for await (const message of read(this.link, this.name, '>', { follow: signal })) yield this.#rowOf(message);
  }

  #rowOf({ subject, data, seq }: JsMsg): Row<T> {
    return { key: subject.slice(this.#prefix.length), value: decode<T>(data), revision: seq };
  }
}
