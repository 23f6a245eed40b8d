import type { AnyEventObject } from 'xstate';
import { messageOf } from '../system/errors.ts';
import type { Address } from './address.ts';
import type { Link } from './link.ts';
import type { Membership } from './membership.ts';
import type { Post } from './post.ts';
import type { Row } from './table.ts';
import { CLOSED, type OpenItem, type Ticket, type WorkItem, WorkItems } from './work-items.ts';

export type WorkContext = {
  owner: Address;
  /** Aborts when the item is withdrawn or lost, or the node closes. */
  signal: AbortSignal;
  /** Sends the owner an event, in order and ahead of the item's ending. */
  tell(event: AnyEventObject): void;
};

export type WorkHandler<Payload = never> = {
  slots: number;
  run(payload: Payload, context: WorkContext): Promise<unknown>;
};

type Running = { queue: string; controller: AbortController; finished: Promise<void> };

const MAX_REASON_LENGTH = 4_000;

/** Claims and runs work items, and turns those of a dead node into `work.lost` events. */
export class Worker {
  readonly #items: WorkItems;
  readonly #open = new Map<string, Row<OpenItem>>();
  readonly #running = new Map<string, Running>();
  /** Items that this node has written to, with the revision that its write replaces. */
  readonly #written = new Map<string, number>();
  #isClosing = false;

  constructor(
    private readonly link: Link,
    private readonly post: Post,
    private readonly members: Membership,
    private readonly handlers: Record<string, WorkHandler>,
  ) {
    this.#items = new WorkItems(link);
  }

  /** Mails the ending of each item that an earlier node of this name left open. */
  async endInherited(): Promise<void> {
    for (const { key, value, revision } of await this.link.persist(() => this.#items.scan('>'))) {
      if (!('holder' in value) || !this.members.hasLostWork(value.holder)) continue;
      const ending = value.state === 'settled' ? value.ending : { type: 'work.lost' };
      const settled = await this.#settle({ key, value, revision }, ending);
      if (settled) await this.#deliver({ key, value, revision: settled }, ending);
    }
  }

  run(stop: AbortSignal): Promise<void> {
    return this.link.sustain('watching for work', stop, async (tenure) => {
      for await (const row of this.#items.watch(tenure)) {
        if (row.value.state === 'closed') this.#open.delete(row.key);
        else this.#open.set(row.key, row as Row<OpenItem>);
        this.#written.delete(row.key);
        this.review();
      }
    });
  }

  review(): void {
    for (const [key, { controller }] of this.#running) {
      const item = this.#open.get(key)?.value;
      const isStillOurs = item?.state === 'queued' || (item?.state === 'claimed' && this.members.isSelf(item.holder));
      if (!isStillOurs || this.members.hasLostWork(this.members.self)) controller.abort();
    }
    for (const row of this.#open.values()) {
      if (!this.#running.has(row.key) && this.#written.get(row.key) !== row.revision) this.#attend(row);
    }
  }

  /** Stops what is running. Each item ends as lost, so that its owner can queue it again for another node. */
  async close(): Promise<void> {
    this.#isClosing = true;
    const running = [...this.#running.values()];
    for (const { controller } of running) controller.abort();
    await Promise.all(running.map(({ finished }) => finished));
  }

  #attend(row: Row<OpenItem>): void {
    const item = row.value;
    if (item.state === 'queued') {
      if (this.#canTake(item.ticket.queue)) this.#start(row, item.payload);
      return;
    }
    // An item that we claimed but are not running is one whose claim or ending went astray.
    if (!this.members.isSelf(item.holder) && !this.members.hasLostWork(item.holder)) return;
    this.#written.set(row.key, row.revision);
    const tidy = item.state === 'claimed' ? this.#settle(row, { type: 'work.lost' }) : this.#deliver(row, item.ending);
    tidy.catch(() => this.#written.delete(row.key));
  }

  #canTake(queue: string): boolean {
    if (this.#isClosing || this.members.hasLostWork(this.members.self)) return false;
    const busy = [...this.#running.values()].filter((running) => running.queue === queue).length;
    return busy < (this.handlers[queue]?.slots ?? 0);
  }

  #start(row: Row<OpenItem>, payload: unknown): void {
    const controller = new AbortController();
    const finished = this.#claimAndRun(row, payload, controller.signal)
      .catch((error: unknown) => this.link.log.warn({ err: error, work: row.key }, 'work went astray'))
      .finally(() => {
        this.#running.delete(row.key);
        this.review();
      });
    this.#running.set(row.key, { queue: row.value.ticket.queue, controller, finished });
  }

  async #claimAndRun(row: Row<OpenItem>, payload: unknown, signal: AbortSignal): Promise<void> {
    const { ticket } = row.value;
    const revision = await this.#swap(row, { format: 1, ticket, state: 'claimed', holder: this.members.self, payload });
    if (!revision) return;

    let told = Promise.resolve();
    let count = 0;
    const tell = (event: AnyEventObject): void => {
      told = told.then(() => this.#mail(row.key, ticket, event, ++count)).catch(() => {});
    };
    tell({ type: 'work.started' });
    const ending = await this.#execute(ticket, payload, { owner: ticket.owner, signal, tell });
    await told;
    await this.#settle({ ...row, revision }, ending);
  }

  async #execute({ queue }: Ticket, payload: unknown, context: WorkContext): Promise<AnyEventObject> {
    try {
      const result = await this.handlers[queue]?.run(payload as never, context);
      if (!context.signal.aborted) return { type: 'work.done', result };
    } catch (error) {
      if (!context.signal.aborted) {
        this.link.log.error({ err: error, queue, owner: context.owner }, 'work failed');
        return { type: 'work.failed', reason: messageOf(error).slice(0, MAX_REASON_LENGTH) };
      }
    }
    return { type: 'work.lost' };
  }

  // The ending is stored before it is mailed. Whoever wins this write decides how the item ended.
  #settle(row: Row<OpenItem>, ending: AnyEventObject): Promise<number | null> {
    return this.#swap(row, {
      format: 1,
      ticket: row.value.ticket,
      state: 'settled',
      holder: this.members.self,
      ending,
    });
  }

  async #deliver(row: Row<OpenItem>, ending: AnyEventObject): Promise<void> {
    await this.#mail(row.key, row.value.ticket, ending, Number.MAX_SAFE_INTEGER);
    await this.#swap(row, CLOSED);
  }

  async #swap({ key, revision }: Row<OpenItem>, next: WorkItem): Promise<number | null> {
    const written = await this.link.persist(() => this.#items.swap(key, next, revision));
    if (this.#open.has(key)) this.#written.set(key, revision);
    return written;
  }

  #mail(sender: string, { owner, attempt }: Ticket, event: AnyEventObject, count: number): Promise<void> {
    const letter = { is: 'event', event: { ...event, attempt }, stamp: { sender, count } } as const;
    return this.link.persist(() => this.post.drop(owner, letter));
  }
}
