import { once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { JetStreamApiError, type JetStreamClient, jetstream } from '@nats-io/jetstream';
import { type ConnectionOptions, connect, InvalidArgumentError, type NatsConnection } from '@nats-io/transport-node';
import type { Logger } from 'pino';
import { InfrastructureError, messageOf } from '../system/errors.ts';
import { type Write, Writer } from './writer.ts';

const RETRY_MS = 50;
const PATIENCE_MS = 60_000;

/** A connection that outlasts its server. Whatever was in flight when the server went is tried again. */
export class Link {
  readonly js: JetStreamClient;
  /** Aborted while there is no server, and replaced on each reconnection. */
  #connected = newController();
  readonly #attempts = new Set<(error: Error) => void>();
  readonly #writers = new Map<string, Writer>();

  private constructor(
    readonly nats: NatsConnection,
    readonly log: Logger,
  ) {
    this.js = jetstream(nats);
    void this.#trackStatus();
  }

  static async open(options: ConnectionOptions, log: Logger): Promise<Link> {
    const patient = { maxReconnectAttempts: -1, reconnectTimeWait: RETRY_MS, reconnectJitter: RETRY_MS };
    return new Link(await connect({ ...patient, pingInterval: 5_000, noAsyncTraces: true, ...options }), log);
  }

  get isConnected(): boolean {
    return !this.#connected.signal.aborted;
  }

  get serverVersion(): string {
    return this.nats.info?.version ?? '0.0.0';
  }

  /** Stores a message in the stream that holds its subject, and returns its sequence. One try. */
  write(write: Write): Promise<number> {
    const stream = write.subject.split('.', 2).join('.');
    const writer = this.#writers.get(stream) ?? new Writer(this);
    this.#writers.set(stream, writer);
    return writer.write(write);
  }

  /** Repeats an idempotent operation until the server has answered it. */
  async persist<T>(operation: () => Promise<T>, patienceMs = PATIENCE_MS): Promise<T> {
    const deadline = performance.now() + patienceMs;
    for (;;) {
      try {
        return await this.attempt(operation);
      } catch (error) {
        if (isRefusal(error)) throw error;
        if (this.nats.isClosed() || performance.now() > deadline) {
          throw new InfrastructureError(`the store cannot be reached: ${messageOf(error)}`, { cause: error });
        }
        await sleep(RETRY_MS);
      }
    }
  }

  /** Fails as soon as the connection drops, where the client would wait for its timeout. */
  attempt<T>(operation: () => Promise<T>): Promise<T> {
    if (!this.isConnected) return Promise.reject(connectionLost());
    return new Promise((resolve, reject) => {
      this.#attempts.add(reject);
      operation()
        .then(resolve, reject)
        .then(() => this.#attempts.delete(reject));
    });
  }

  /** Runs `serve` until `stop`, starting it afresh after every reconnection and every failure. */
  async sustain(what: string, stop: AbortSignal, serve: (tenure: AbortSignal) => Promise<void>): Promise<void> {
    let failures = 0;
    while (!stop.aborted && !this.nats.isClosed()) {
      if (this.isConnected) {
        const started = performance.now();
        await this.#serveOnce(what, stop, serve);
        failures = performance.now() - started < 1_000 ? failures + 1 : 0;
      }
      await sleep(Math.min(RETRY_MS * (1 + failures), 2_000), undefined, { signal: stop }).catch(() => {});
    }
  }

  async #serveOnce(what: string, stop: AbortSignal, serve: (tenure: AbortSignal) => Promise<void>): Promise<void> {
    const tenure = newController();
    const end = (): void => tenure.abort();
    for (const signal of [stop, this.#connected.signal])
      signal.addEventListener('abort', end, { signal: tenure.signal });
    try {
      await Promise.race([once(tenure.signal, 'abort'), serve(tenure.signal)]);
    } catch (error) {
      if (!tenure.signal.aborted) this.log.warn({ err: error }, `${what} starts again`);
    } finally {
      end();
    }
  }

  async #trackStatus(): Promise<void> {
    for await (const { type } of this.nats.status()) {
      if (type === 'disconnect') this.#disconnect();
      if (type === 'reconnect') this.#connected = newController();
    }
    this.#disconnect();
  }

  #disconnect(): void {
    this.#connected.abort();
    for (const reject of this.#attempts) reject(connectionLost());
    this.#attempts.clear();
  }
}

function newController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

function connectionLost(): Error {
  return new Error('the connection to the server was lost');
}

/** The request itself is at fault, so repeating it cannot help. */
function isRefusal(error: unknown): boolean {
  return error instanceof InvalidArgumentError || (error instanceof JetStreamApiError && error.status === 400);
}
