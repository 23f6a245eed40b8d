import { setTimeout as sleep } from 'node:timers/promises';
import { SHARD_COUNT } from './address.ts';
import type { Bus } from './bus.ts';
import { serveControl } from './control-service.ts';
import type { Hosting } from './hosted-actor.ts';
import { DEFAULT_LEASES, type Leases, Membership } from './membership.ts';
import { Outbox } from './outbox.ts';
import { Shard } from './shard.ts';
import { Table } from './table.ts';
import { Worker, type WorkHandler } from './worker.ts';

const REVIEW_EVERY_MS = 100;
/** An orderly exit waits this long for the store. What it leaves undone, the next node finishes. */
const CLOSING_MS = 3_000;

export type NodeOptions = { name: string; handlers?: Record<string, WorkHandler>; leases?: Leases };
export type Node = { close(): Promise<void> };

type Tenancy = { controller: AbortController; shard: Shard | null };

/** Makes this process a coordinator: it hosts its share of the actors, runs work and answers control messages. */
export async function startNode(
  bus: Bus,
  { name, handlers = {}, leases = DEFAULT_LEASES }: NodeOptions,
): Promise<Node> {
  const { link, post, definitions } = bus;
  const members = await Membership.join(link, name, leases);
  const worker = new Worker(link, post, members, handlers);
  // Before any timer can fire: work that died with the last node did not overrun while nothing was running.
  await worker.endInherited();
  const hosting: Hosting = {
    link,
    definitions,
    states: new Table(link, 'state'),
    aside: new Table(link, 'aside'),
    outbox: new Outbox(link, post),
  };
  const tenancies = new Map<number, Tenancy>();

  function take(number: number): void {
    const tenancy: Tenancy = { controller: new AbortController(), shard: null };
    tenancies.set(number, tenancy);
    void link.sustain(`shard ${number}`, tenancy.controller.signal, (tenure) => {
      tenancy.shard = new Shard(hosting, post, number, tenure);
      return tenancy.shard.serve();
    });
  }

  function release(number: number): void {
    tenancies.get(number)?.controller.abort();
    tenancies.delete(number);
  }

  function review(): void {
    for (let number = 0; number < SHARD_COUNT; number++) {
      if (!members.ownsShard(number)) release(number);
      else if (!tenancies.has(number)) take(number);
    }
    worker.review();
  }

  /** Lets mail that is on its way land, so that a stopped run shows how its work ended. */
  async function comeToRest(): Promise<void> {
    await worker.close();
    const isIdle = (): boolean => [...tenancies.values()].every(({ shard }) => shard?.isIdle ?? true);
    for (let quiet = 0; quiet < 3 && !stop.signal.aborted; quiet = isIdle() ? quiet + 1 : 0) await sleep(10);
  }

  const stop = new AbortController();
  void members.run(stop.signal);
  void worker.run(stop.signal);
  const control = serveControl(bus);
  const reviewing = setInterval(review, REVIEW_EVERY_MS);
  review();

  return {
    async close() {
      control.unsubscribe();
      await Promise.race([comeToRest(), sleep(CLOSING_MS, undefined, { ref: false })]);
      clearInterval(reviewing);
      stop.abort();
      for (const number of [...tenancies.keys()]) release(number);
      await members.leave();
    },
  };
}
