import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { JetStreamApiError, type JetStreamClient, jetstream } from '@nats-io/jetstream';
import { type ConnectionOptions, connect, InvalidArgumentError, type NatsConnection } from '@nats-io/transport-node';
import type { Logger } from 'pino';
import { InfrastructureError, messageOf } from '../system/errors.ts';

const RETRY_MS = 50;
const PATIENCE_MS = 60_000;

/** A connection that outlasts its server. Whatever was in flight when the server went is tried again. */
export class Link {
  readonly js: JetStreamClient;
  /** Aborted while there is no server, and replaced on each reconnection. */
  #connected = newController();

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
    return unlessAborted(this.#connected.signal, operation);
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
      await unlessAborted(tenure.signal, () => serve(tenure.signal));
    } catch (error) {
      if (!tenure.signal.aborted) this.log.warn({ err: error }, `${what} starts again`);
    } finally {
      end();
    }
  }

  async #trackStatus(): Promise<void> {
    for await (const { type } of this.nats.status()) {
      if (type === 'disconnect') this.#connected.abort();
      if (type === 'reconnect') this.#connected = newController();
    }
    this.#connected.abort();
  }
}

function newController(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}

function unlessAborted<T>(signal: AbortSignal, operation: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const fail = (): void => reject(new Error('the connection to the server was lost'));
    if (signal.aborted) return fail();
    signal.addEventListener('abort', fail, { once: true });
    operation()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', fail));
  });
}

/** The request itself is at fault, so repeating it cannot help. */
function isRefusal(error: unknown): boolean {
  return error instanceof InvalidArgumentError || (error instanceof JetStreamApiError && error.status === 400);
}
