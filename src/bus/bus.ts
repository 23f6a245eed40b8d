import { type ConnectionOptions, RequestError } from '@nats-io/transport-node';
import type { Logger } from 'pino';
import { type Address, addressIn, keyOf } from './address.ts';
import type { ActorDefinition } from './definition.ts';
import type { SetAside } from './hosted-actor.ts';
import { openStore } from './jetstream-store.ts';
import { Link } from './link.ts';
import { Post } from './post.ts';
import { type ActorRecord, type ActorState, describe } from './step.ts';
import type { Store } from './store.ts';
import { ensureStreams, read, streamId } from './streams.ts';
import { type ControlCommand, ControlReply, controlSubject, type Progress, progressSubject } from './subjects.ts';
import { Table } from './table.ts';

/** Progress published while the connection was down is missed, so a waiter also looks this often. */
const LOOK_AGAIN_MS = 1_000;

/** A client of the bus. By itself it runs no actor and no work; `startNode` does that. */
export class Bus {
  readonly post: Post;
  readonly definitions: Map<string, ActorDefinition>;
  readonly #states: Table<ActorRecord>;

  private constructor(
    readonly link: Link,
    readonly store: Store,
    definitions: ActorDefinition[],
  ) {
    this.post = new Post(link);
    this.definitions = new Map(definitions.map((definition) => [definition.kind, definition]));
    this.#states = new Table(link, 'state');
  }

  static async connect(options: ConnectionOptions, definitions: ActorDefinition[], log: Logger): Promise<Bus> {
    return Bus.over(await Link.open(options, log), definitions);
  }

  static async over(link: Link, definitions: ActorDefinition[]): Promise<Bus> {
    try {
      await ensureStreams(link);
      return new Bus(link, await openStore(link), definitions);
    } catch (error) {
      await link.nats.close();
      throw error;
    }
  }

  close(): Promise<void> {
    return this.link.nats.close();
  }

  /** Reads the stored state, so it needs no node. */
  async inspect(address: Address): Promise<ActorState | null> {
    const row = await this.link.persist(() => this.#states.get(keyOf(address)));
    const definition = this.definitions.get(address.kind);
    return row && definition ? describe(definition, row.value) : null;
  }

  async listActors(run: string): Promise<(Address & ActorState)[]> {
    const rows = await this.link.persist(() => this.#states.scan(`*.${run}.>`));
    return rows.flatMap(({ key, value }) => {
      const address = addressIn(key);
      const definition = this.definitions.get(address.kind);
      return definition ? [{ ...address, ...describe(definition, value) }] : [];
    });
  }

  async listSetAside(run: string): Promise<SetAside[]> {
    const rows = await this.link.persist(() => new Table<SetAside>(this.link, 'aside').scan(`${run}.*`));
    return rows.map(({ value }) => value);
  }

  /** Waits until the actor exists and is in a state that `isWanted`. */
  async until(address: Address, isWanted: (actor: ActorState) => boolean, signal?: AbortSignal): Promise<ActorState> {
    let lookAgain = (): void => {};
    const wake = (): void => lookAgain();
    const subscription = this.link.nats.subscribe(progressSubject(address), { callback: wake });
    const looking = setInterval(wake, LOOK_AGAIN_MS);
    signal?.addEventListener('abort', wake);
    try {
      for (;;) {
        const changed = new Promise<void>((resolve) => {
          lookAgain = resolve;
        });
        signal?.throwIfAborted();
        const actor = await this.inspect(address);
        if (actor && isWanted(actor)) return actor;
        await changed;
      }
    } finally {
      signal?.removeEventListener('abort', wake);
      clearInterval(looking);
      subscription.unsubscribe();
    }
  }

  /** The position of the newest progress message, for `follow` to start after. */
  async progressPosition(): Promise<number> {
    const manager = await this.link.js.jetstreamManager(false);
    return (await this.link.persist(() => manager.streams.info(streamId('progress')))).state.last_seq;
  }

  /** Replays a run's progress and goes on with it until `stop`, with no gap or repeat across reconnections. */
  follow(
    run: string,
    after: number,
    stop: AbortSignal,
    show: (progress: Progress, position: number) => void,
  ): Promise<void> {
    let position = after;
    return this.link.sustain('following progress', stop, async (follow) => {
      for await (const message of read(this.link, 'progress', `${run}.>`, { follow, after: position })) {
        if (follow.aborted) return;
        position = message.seq;
        show(message.json<Progress>(), position);
      }
    });
  }

  /** Returns null if no node is running. */
  async control(sender: string, to: Address, command: ControlCommand, text?: string): Promise<ControlReply | null> {
    try {
      const request = JSON.stringify({ command, text });
      const reply = await this.link.nats.request(controlSubject(sender, to), request, { timeout: 10_000 });
      return ControlReply.parse(reply.json());
    } catch (error) {
      if (error instanceof RequestError && error.isNoResponders()) return null;
      throw error;
    }
  }
}
