import { setMaxListeners } from 'node:events';
import { availableParallelism } from 'node:os';
import { type Actor, createActor } from 'xstate';
import { Fault } from '../../harness/fault.ts';
import { type OpenPremises, openPremises } from '../../harness/premises.ts';
import { verifyTools } from '../../harness/proof/probes.ts';
import { Venue } from '../../harness/venue.ts';
import { type WorldEvent, world } from '../../machines/harness/world.ts';
import type { SuitePlan } from './suite-plan.ts';

/** A live model keeps a world waiting. Otherwise a world is worth its start only for this many scenarios. */
const LIVE_WORLDS = 8;
const SCENARIOS_A_WORLD = 100;

type Place = { actor: Actor<typeof world>; venue: Venue | null; busy: Promise<void> };

/** The worlds of one suite on this node. They start at once, which costs no tokens. */
export class Pool {
  /** Lines for the operator. */
  readonly news: string[] = [];
  readonly premises: Promise<OpenPremises>;
  readonly #places: Place[] = [];
  readonly #waiting: (() => void)[] = [];
  /** Also aborts with an error that is no world's fault, which ends the suite. */
  readonly #ending = new AbortController();
  #closing: Promise<void> | undefined;

  constructor(plan: SuitePlan, scenarios: number) {
    const { signal } = this.#ending;
    setMaxListeners(0, signal);
    signal.addEventListener('abort', () => this.#wake());
    const usual =
      plan.fresh === 'live' ? LIVE_WORLDS : Math.min(availableParallelism(), Math.ceil(scenarios / SCENARIOS_A_WORLD));
    this.premises = openPremises(plan.bundle, {
      ...plan,
      isSealed: true,
      warn: (line) => this.news.push(line),
      signal,
    }).then((premises) => {
      const size = signal.aborted ? 0 : Math.min(plan.worlds ?? usual, scenarios, premises.worlds.capacity);
      for (let number = 1; number <= size; number++) this.#places.push(this.#place(number, premises));
      for (const { actor } of this.#places) actor.start();
      return premises;
    });
    this.premises.catch(() => {});
  }

  /** Once the premises are open. */
  get size(): number {
    return this.#places.length;
  }

  /** Throws the last world's Fault once there can be no other. */
  async lease<T>(use: (venue: Venue) => Promise<T>): Promise<T> {
    const { actor, venue } = await this.#take();
    try {
      return await use(venue as Venue);
    } finally {
      actor.send({ type: venue?.isSpoilt ? 'spoilt' : 'release' });
    }
  }

  /** Ends a build or a probe, and leases no more. */
  stop(reason?: unknown): void {
    this.#ending.abort(reason);
  }

  close(): Promise<void> {
    this.stop();
    for (const { actor } of this.#places) actor.stop();
    this.#closing ??= this.premises.then(
      async (premises) => {
        await Promise.all(this.#places.map(({ busy }) => busy));
        await premises.close();
      },
      () => {},
    );
    return this.#closing;
  }

  async #take(): Promise<Place> {
    for (;;) {
      this.#ending.signal.throwIfAborted();
      const states = this.#places.map(({ actor }) => actor.getSnapshot());
      const place = this.#places[states.findIndex(({ value }) => value === 'ready')];
      if (place) {
        place.actor.send({ type: 'lease' });
        return place;
      }
      const failure = states.every(({ status }) => status === 'done') && states[0]?.context.failure;
      if (failure) throw new Fault(failure.owner, failure.code, failure.message);
      await new Promise<void>((resolve) => this.#waiting.push(resolve));
    }
  }

  #wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }

  #place(number: number, premises: OpenPremises): Place {
    const { signal } = this.#ending;
    const doing = (act: () => Promise<WorldEvent>) => (): void => {
      place.busy = act()
        .catch((error: unknown): WorldEvent => {
          if (error instanceof Fault) return { type: 'failed', failure: error.failure };
          throw error;
        })
        .then(
          (event) => {
            if (signal.aborted) return;
            if (event.type === 'failed') this.news.push(`World ${number} is demoted: ${event.failure.message}`);
            place.actor.send(event);
          },
          (error: unknown) => this.stop(error),
        );
    };
    const actions = {
      open: doing(async () => {
        place.venue = await Venue.open(premises);
        return { type: 'opened' };
      }),
      verify: doing(async () => {
        const verdict = await verifyTools(place.venue as Venue, premises.bundle, signal);
        if (verdict.outcome !== 'working') return { type: 'failed', failure: verdict.failure };
        this.news.push(
          `World ${number}: ${verdict.tools ? `verified ${verdict.tools} runtime tools` : 'no runtime tools declared'}`,
        );
        return { type: 'verified' };
      }),
      discard: doing(async () => {
        await place.venue?.close();
        place.venue = null;
        return { type: 'discarded' };
      }),
    };
    const place: Place = { actor: createActor(world.provide({ actions })), venue: null, busy: Promise.resolve() };
    place.actor.subscribe(() => this.#wake());
    return place;
  }
}
