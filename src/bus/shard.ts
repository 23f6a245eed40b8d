import type { JsMsg } from '@nats-io/jetstream';
import { type Address, addressIn, pathOf } from './address.ts';
import { HostedActor, type Hosting, WAKE_HEADER } from './hosted-actor.ts';
import type { Post } from './post.ts';
import { read, streamId } from './streams.ts';

const MAX_IN_FLIGHT = 1_024;
const TRIM_EVERY_MS = 2_000;
/** Deadlines are wall-clock times, and a timeout stands still while a laptop sleeps. */
const LONGEST_TIMEOUT_MS = 60_000;

type Resident = { actor: HostedActor; queue: Promise<void> };

/**
 * One node's tenure of one shard. Mail stays in the stream until its transition is stored and its outbox sent, so
 * whoever reads the shard next finishes whatever was left half done. Any failure ends the tenure.
 */
export class Shard {
  readonly #residents = new Map<string, Resident>();
  readonly #alarms = new Map<string, NodeJS.Timeout>();
  /** By mailbox sequence, oldest first. Mail that failed is never removed, so that it is never trimmed. */
  readonly #inFlight = new Map<number, Promise<void>>();
  #delivered = 0;
  #trimmedBelow = 1;
  #fail: (error: unknown) => void = () => {};

  constructor(
    private readonly hosting: Hosting,
    private readonly post: Post,
    private readonly shard: number,
    private readonly tenure: AbortSignal,
  ) {}

  get isIdle(): boolean {
    return this.#inFlight.size === 0;
  }

  serve(): Promise<void> {
    return new Promise((_, reject) => {
      this.#fail = reject;
      const trimming = setInterval(() => this.#trim().catch(reject), TRIM_EVERY_MS);
      this.tenure.addEventListener('abort', () => {
        clearInterval(trimming);
        for (const alarm of this.#alarms.values()) clearTimeout(alarm);
      });
      this.#restoreAlarms().catch(reject);
      this.#readMail().then(() => reject(new Error('the mailbox closed')), reject);
    });
  }

  async #restoreAlarms(): Promise<void> {
    for await (const message of read(this.hosting.link, 'state', `${this.shard}.>`, { headersOnly: true })) {
      const wakeAt = message.headers?.get(WAKE_HEADER);
      const address = addressIn(message.subject);
      if (wakeAt && !this.#residents.has(pathOf(address))) this.#setAlarm(address, Number(wakeAt));
    }
  }

  async #readMail(): Promise<void> {
    for await (const mail of read(this.hosting.link, 'mail', `${this.shard}.*.*.*`, { follow: this.tenure })) {
      this.#delivered = mail.seq;
      this.#inFlight.set(mail.seq, this.#dispatch(mail));
      if (this.#inFlight.size >= MAX_IN_FLIGHT) await this.#inFlight.values().next().value;
    }
  }

  /** Each actor takes its mail in order; different actors go on side by side. */
  #dispatch(mail: JsMsg): Promise<void> {
    const address = addressIn(mail.subject);
    const path = pathOf(address);
    const resident = this.#residents.get(path) ?? {
      actor: new HostedActor(this.hosting, address),
      queue: Promise.resolve(),
    };
    const handled: Promise<void> = resident.queue.then(async () => {
      this.tenure.throwIfAborted();
      await resident.actor.receive(mail);
      this.#inFlight.delete(mail.seq);
      this.#setAlarm(address, resident.actor.wakeAt);
      if (!resident.actor.isLive && resident.queue === handled) this.#residents.delete(path);
    });
    resident.queue = handled;
    this.#residents.set(path, resident);
    handled.catch(this.#fail);
    return handled;
  }

  #setAlarm(address: Address, at: number | null): void {
    const path = pathOf(address);
    clearTimeout(this.#alarms.get(path));
    this.#alarms.delete(path);
    if (at === null || this.tenure.aborted) return;
    const ring = (): void => {
      if (Date.now() < at) this.#setAlarm(address, at);
      else this.post.drop(address, { is: 'wake' }).catch(this.#fail);
    };
    this.#alarms.set(path, setTimeout(ring, Math.max(0, Math.min(at - Date.now(), LONGEST_TIMEOUT_MS))));
  }

  async #trim(): Promise<void> {
    const below = this.#inFlight.keys().next().value ?? this.#delivered + 1;
    if (below <= this.#trimmedBelow) return;
    const { js } = this.hosting.link;
    // Actors remember mailbox sequences. A marker keeps the stream from emptying, so no crash can restart its count.
    await js.publish(`assay.mail.${this.shard}.trimmed`);
    const manager = await js.jetstreamManager(false);
    await manager.streams.purge(streamId('mail'), { filter: `assay.mail.${this.shard}.>`, seq: below });
    this.#trimmedBelow = below;
  }
}
