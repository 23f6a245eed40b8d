import { type Actor, createActor } from 'xstate';
import { Fault } from '../../harness/fault.ts';
import { verifyTools } from '../../harness/proof/probes.ts';
import { type Premises, Venue } from '../../harness/venue.ts';
import { type WorldEvent, world } from '../../machines/harness/world.ts';

type Place = { actor: Actor<typeof world>; venue: Venue | null; busy: Promise<void> };

/** The worlds of one suite on this node. */
export class Pool {
  readonly #places: Place[];
  #waiting: (() => void)[] = [];
  /** An error that is no world's fault, which ends the suite. */
  #error: unknown = null;

  constructor(
    private readonly premises: Premises,
    size: number,
    private readonly signal: AbortSignal,
    private readonly say: (line: string) => void,
  ) {
    this.#places = Array.from({ length: size }, (_, index) => this.#place(index + 1));
    signal.addEventListener('abort', () => this.#wake());
    for (const { actor } of this.#places) actor.start();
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

  async close(): Promise<void> {
    for (const { actor } of this.#places) actor.stop();
    await Promise.all(this.#places.map((place) => place.busy.then(() => place.venue?.close())));
  }

  async #take(): Promise<Place> {
    for (;;) {
      this.signal.throwIfAborted();
      if (this.#error) throw this.#error;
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

  #place(number: number): Place {
    const doing = (act: () => Promise<WorldEvent>) => (): void => {
      place.busy = act()
        .catch((error: unknown): WorldEvent => {
          if (error instanceof Fault) return { type: 'failed', failure: error.failure };
          throw error;
        })
        .then(
          (event) => {
            if (place.actor.getSnapshot().status !== 'active') return;
            if (event.type === 'failed') this.say(`World ${number} is demoted: ${event.failure.message}`);
            place.actor.send(event);
          },
          (error: unknown) => {
            this.#error = error;
            this.#wake();
          },
        );
    };
    const actions = {
      open: doing(async () => {
        place.venue = await Venue.open(this.premises);
        return { type: 'opened' };
      }),
      verify: doing(async () => {
        const verdict = await verifyTools(place.venue as Venue, this.premises.bundle, this.signal);
        if (verdict.outcome !== 'working') return { type: 'failed', failure: verdict.failure };
        this.say(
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
