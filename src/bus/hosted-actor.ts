import type { JsMsg } from '@nats-io/jetstream';
import { messageOf } from '../system/errors.ts';
import { Address, keyOf } from './address.ts';
import { decode, encode } from './codec.ts';
import type { ActorDefinition } from './definition.ts';
import { Envelope, type Letter } from './envelope.ts';
import type { Link } from './link.ts';
import { type Outbox, progressOf } from './outbox.ts';
import type { Answer } from './post.ts';
import { type Actor, type ActorRecord, describe, restore, setAside, spawn, step, type Turn } from './step.ts';
import type { Progress } from './subjects.ts';
import type { Table } from './table.ts';

/** Lets a new owner find the timers without reading every record. */
export const WAKE_HEADER = 'Assay-Wake-At';

/** Half the server's limit on a message, which leaves room for whatever wraps a part of the record. */
const MAX_RECORD_BYTES = 2 ** 19;

export type SetAside = { format: 1; to: Address; at: number; problem: string; mail: Uint8Array };

export type Hosting = {
  link: Link;
  definitions: Map<string, ActorDefinition>;
  states: Table<ActorRecord>;
  aside: Table<SetAside>;
  outbox: Outbox;
};

type Commit = { actor: Actor; bytes: Uint8Array; progress: Progress | null };

/** One actor in the memory of the node that owns it. If `receive` throws, this copy must be thrown away. */
export class HostedActor {
  #actor: Actor | null = null;
  #revision = 0;

  constructor(
    private readonly hosting: Hosting,
    private readonly self: Address,
  ) {}

  get isLive(): boolean {
    return this.#actor?.record.snapshot.status === 'active';
  }

  get wakeAt(): number | null {
    return this.#actor?.record.timers[0]?.at ?? null;
  }

  async receive(mail: JsMsg): Promise<void> {
    const envelope = open(mail);
    const definition = this.hosting.definitions.get(this.self.kind);
    if (definition) await this.#apply(definition, mail, envelope?.letter ?? null);
    else await this.#setAside(mail, `there is no kind of actor called ${this.self.kind}`);
    if (!envelope?.replyTo) return;
    const answer: Answer = definition && this.#actor ? describe(definition, this.#actor.record) : null;
    this.hosting.link.nats.publish(envelope.replyTo, encode(answer));
  }

  async #apply(definition: ActorDefinition, mail: JsMsg, letter: Letter | null): Promise<void> {
    const actor = this.#actor ?? (await this.#load(definition));
    if (actor && mail.seq === actor.record.applied) {
      // The last owner stored this transition, but may have died before it sent the outbox.
      return this.hosting.outbox.resend(this.self, actor.record, progressOf(definition, this.self, actor.record));
    }
    if (actor && (mail.seq < actor.record.applied || !this.isLive)) return;

    const turn: Turn = { definition, self: this.self, sequence: mail.seq, now: Date.now() };
    let commit: Commit;
    try {
      commit = prepare(turn, next(turn, actor, letter));
    } catch (error) {
      const problem = messageOf(error).slice(0, 2_000);
      await this.#setAside(mail, problem);
      if (!actor) return;
      commit = prepare(turn, setAside(turn, actor, letter, problem));
    }
    await this.#commit(commit);
  }

  async #load(definition: ActorDefinition): Promise<Actor | null> {
    const row = await this.hosting.states.get(keyOf(this.self));
    this.#revision = row?.revision ?? 0;
    this.#actor = row && restore(definition, row.value);
    return this.#actor;
  }

  // Even a letter that changes nothing is committed: only the write proves that this copy was current.
  async #commit({ actor, bytes, progress }: Commit): Promise<void> {
    const [timer] = actor.record.timers;
    const header = timer && { [WAKE_HEADER]: String(timer.at) };
    const revision = await this.hosting.states.swapBytes(keyOf(this.self), bytes, this.#revision, header);
    if (!revision) throw new Error(`another node has written ${keyOf(this.self)}`);
    this.#actor = actor;
    this.#revision = revision;
    await this.hosting.outbox.send(this.self, actor.record, progress);
  }

  async #setAside(mail: JsMsg, problem: string): Promise<void> {
    this.hosting.link.log.error({ to: this.self, problem }, 'mail set aside');
    const kept = mail.data.subarray(0, MAX_RECORD_BYTES);
    const entry: SetAside = { format: 1, to: this.self, at: Date.now(), problem, mail: kept };
    await this.hosting.aside.put(`${this.self.run}.${mail.seq}`, entry);
  }
}

function open(mail: JsMsg): Envelope | null {
  try {
    return Envelope.parse(decode(mail.data));
  } catch {
    return null;
  }
}

function next(turn: Turn, actor: Actor | null, letter: Letter | null): Actor {
  if (!letter) throw new Error('the mail cannot be parsed');
  if (actor) return step(turn, actor, letter);
  if (letter.is !== 'spawn') throw new Error('there is no such actor');
  return spawn(turn, letter.input);
}

/** Whatever could fail on every try must fail here, before the transition is stored. */
function prepare({ definition, self }: Turn, actor: Actor): Commit {
  const bytes = encode(actor.record);
  if (bytes.length > MAX_RECORD_BYTES) throw new Error('the actor would outgrow the limit of 512 KiB');
  for (const command of actor.record.outbox) if ('to' in command) Address.parse(command.to);
  return { actor, bytes, progress: progressOf(definition, self, actor.record) };
}
