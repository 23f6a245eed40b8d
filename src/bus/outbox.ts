import { PubHeaders } from '@nats-io/jetstream';
import { type Address, pathOf } from './address.ts';
import type { ActorDefinition, Command } from './definition.ts';
import type { Link } from './link.ts';
import type { Post } from './post.ts';
import { type ActorRecord, describe } from './step.ts';
import { streamId } from './streams.ts';
import { type Progress, progressSubject } from './subjects.ts';
import { WorkItems } from './work-items.ts';

export function progressOf(definition: ActorDefinition, self: Address, record: ActorRecord): Progress | null {
  if (!record.announcement) return null;
  const { at, event, problem } = record.announcement;
  const { state, data } = describe(definition, record);
  const { run, kind, id } = self;
  return { run, kind, id, seq: record.announced, at, event, state, data, problem: problem ?? undefined };
}

/** Sends what a stored transition asked for. Everything here is safe to repeat. */
export class Outbox {
  readonly #work: WorkItems;

  constructor(
    private readonly link: Link,
    private readonly post: Post,
  ) {
    this.#work = new WorkItems(link);
  }

  async send(self: Address, record: ActorRecord, progress: Progress | null): Promise<void> {
    if (progress) {
      const headers = { [PubHeaders.MsgIdHdr]: `${pathOf(self)}.${progress.seq}` };
      await this.link.write({ subject: progressSubject(self), data: JSON.stringify(progress), headers });
    }
    let count = record.issued - record.outbox.length;
    // One at a time: a receiver that has seen a later count would drop an earlier letter.
    for (const command of record.outbox) await this.#carryOut(self, command, ++count);
  }

  /** After a takeover. The server forgets message ids within minutes, so progress is looked up instead. */
  async resend(self: Address, record: ActorRecord, progress: Progress | null): Promise<void> {
    const manager = await this.link.js.jetstreamManager(false);
    const last = await manager.streams.getMessage(streamId('progress'), { last_by_subj: progressSubject(self) });
    const isAnnounced = (last?.json<Progress>().seq ?? 0) >= record.announced;
    await this.send(self, record, isAnnounced ? null : progress);
  }

  #carryOut(self: Address, command: Command, count: number): Promise<void> {
    switch (command.do) {
      case 'send':
        return this.post.drop(command.to, {
          is: 'event',
          event: command.event,
          stamp: { sender: pathOf(self), count },
        });
      case 'spawn':
        return this.post.drop(command.to, { is: 'spawn', input: command.input });
      case 'enqueue':
        return this.#work.enqueue({ queue: command.queue, owner: self, attempt: command.attempt }, command.payload);
      case 'withdraw':
        return this.#work.withdraw({ queue: command.queue, owner: self, attempt: command.attempt });
    }
  }
}
