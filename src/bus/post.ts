import { createInbox } from '@nats-io/transport-node';
import type { AnyEventObject } from 'xstate';
import { randomHex } from '../system/digest.ts';
import { InfrastructureError } from '../system/errors.ts';
import { Address, keyOf } from './address.ts';
import { decode, encode } from './codec.ts';
import type { Envelope, Letter, Stamp } from './envelope.ts';
import type { Link } from './link.ts';
import type { ActorState } from './step.ts';

const ASK_AGAIN_MS = 1_000;
const ASK_PATIENCE_MS = 60_000;

/** The actor as it stood once the letter had been applied; null if there is no such actor. */
export type Answer = ActorState | null;

/** Puts letters in actors' mailboxes. */
export class Post {
  readonly #inbox = createInbox();
  readonly #waiting = new Map<string, (answer: Answer) => void>();
  #asked = 0;

  constructor(private readonly link: Link) {
    link.nats.subscribe(`${this.#inbox}.*`, {
      callback: (_, message) => this.#waiting.get(message.subject)?.(decode<Answer>(message.data)),
    });
  }

  /** One try. Resolves once the letter is stored. */
  async drop(to: Address, letter: Letter, replyTo: string | null = null): Promise<void> {
    const envelope: Envelope = { format: 1, letter, replyTo };
    await this.link.write({ subject: `assay.mail.${keyOf(to)}`, data: encode(envelope) });
  }

  /** Does nothing if the actor exists. */
  spawn(to: Address, input: unknown): Promise<void> {
    Address.parse(to);
    return this.link.persist(() => this.drop(to, { is: 'spawn', input }));
  }

  /** Sends an event and waits until the actor has applied it, once, however often it had to be sent. */
  async ask(to: Address, event: AnyEventObject, stamp: Stamp = { sender: randomHex(12), count: 1 }): Promise<Answer> {
    Address.parse(to);
    const replyTo = `${this.#inbox}.${this.#asked++}`;
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise<Answer>((resolve, reject) => {
        const deadline = performance.now() + ASK_PATIENCE_MS;
        const send = (): void => {
          if (performance.now() > deadline) reject(new InfrastructureError(`no node answers for ${to.kind} ${to.id}`));
          else this.link.persist(() => this.drop(to, { is: 'event', event, stamp }, replyTo)).catch(reject);
        };
        this.#waiting.set(replyTo, resolve);
        timer = setInterval(send, ASK_AGAIN_MS);
        send();
      });
    } finally {
      clearInterval(timer);
      this.#waiting.delete(replyTo);
    }
  }
}
