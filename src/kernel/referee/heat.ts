import { randomInt } from 'node:crypto';
import type { Bench, Draw, Drawn, Survey, Variation, Visit } from '../../device/bench.ts';
import type { Diagnostic } from '../results.ts';
import { Clock } from './clock.ts';
import { Examiner } from './examiner.ts';
import type { Rules } from './job.ts';
import type { Seeds } from './seeds.ts';
import { type Call, noteErrors, type Side, standing } from './side.ts';

/** Draws of one visit are all held at once. */
const MAX_VISIT_BYTES = 2 ** 27;
/** A shorter call than this is cheap enough to be varied in every round. */
const CHEAP_NS = 20e6;
/** Timed calls in a round, by the slowest side's time. */
const CALLS_PER_ROUND = [
  { belowNs: 1e6, calls: 8 },
  { belowNs: 10e6, calls: 4 },
  { belowNs: Infinity, calls: 2 },
];

/** The kernels' calls on one shape. Each call has values that its kernel has never seen, and is timed and checked. */
export class Heat {
  /** Known after `begin`. */
  survey: Survey | null = null;
  fastestReferenceNs = Infinity;
  /** Calls that each standing side has made on the problem's own inputs. */
  cases = 0;
  readonly #clock: Clock;
  readonly #examiner: Examiner;
  readonly #fastestNs = new Map<Side, number>();
  #variations: Variation[] = [];

  constructor(
    private readonly bench: Bench,
    readonly shape: string,
    private readonly rules: Rules,
    private readonly seeds: Seeds,
  ) {
    this.#clock = new Clock(bench.idle);
    this.#examiner = new Examiner(bench, shape, rules, seeds);
  }

  /** One case, which also loads each kernel. */
  async begin(sides: Side[]): Promise<void> {
    const survey = { is_varied: this.rules.policy.varyInputs, memory_bytes: this.bench.facts.memoryBytes };
    await this.#visit(sides, [this.#draw(null)], 'correctness', { survey });
    this.#variations = this.survey?.variations ?? [];
  }

  async rehearse(sides: Side[]): Promise<void> {
    await this.#play(sides, [null], 'correctness');
  }

  async check(sides: Side[], cases: number): Promise<void> {
    const usual: null[] = Array(Math.max(0, cases - this.cases)).fill(null);
    await this.#play(sides, shuffled([...usual, ...this.#variations]), 'correctness');
  }

  /** The sides go in a random order, then in its reverse (ABBA for two), so neither position nor drift favours any. */
  async round(sides: Side[]): Promise<void> {
    const slowestNs = Math.max(...standing(sides).map((side) => this.#fastestNs.get(side) ?? 0));
    const timed: null[] = Array(CALLS_PER_ROUND.find(({ belowNs }) => slowestNs < belowNs)?.calls).fill(null);
    // One more call has varied inputs. It may come at any place, or a kernel could skip a step in the timed ones.
    const isLonger = slowestNs < CHEAP_NS || (this.#variations.length > 0 && randomInt(4) === 0);
    const extra = isLonger ? [shuffled(this.#variations)[0] ?? null] : [];
    const calls = await this.#play(shuffled(sides), shuffled([...extra, ...timed]), 'timing');
    for (const side of standing(sides)) {
      side.timings.get(this.shape)?.push(calls.get(side) ?? []);
    }
  }

  /** Names the answers that take no work and still pass on every draw. */
  async audit(): Promise<string[]> {
    const passing = new Map<string, boolean>();
    for (const variation of [null, ...this.#variations]) {
      // The first draw gives the answer that one impostor repeats.
      const draws = [this.#draw(null), this.#draw(variation)];
      const visit = { ...this.#visitOf(draws), turns: [[], []], audit: true };
      const drawn = (await this.bench.visit(visit)).draws[1];
      for (const [name, differences] of Object.entries(drawn?.impostors ?? {})) {
        if (passing.get(name) === false) continue;
        const failed = await this.#examiner.examine(
          differences,
          draws[1] as Draw,
          visit.call_seed,
          this.survey as Survey,
        );
        passing.set(name, !failed);
      }
      if (![...passing.values()].includes(true)) break;
    }
    return [...passing].flatMap(([name, passes]) => (passes ? [name] : []));
  }

  async #play(sides: Side[], variations: (Variation | null)[], stage: Diagnostic['stage']): Promise<Map<Side, Call[]>> {
    const bytes = (this.survey?.inputBytes ?? 0) + (this.survey?.outputBytes ?? 0);
    const perVisit = Math.max(1, Math.floor(MAX_VISIT_BYTES / (bytes + 1)));
    const calls = new Map(sides.map((side) => [side, [] as Call[]]));
    for (let done = 0; done < variations.length && standing(sides).length; done += perVisit) {
      const draws = variations.slice(done, done + perVisit).map((variation) => this.#draw(variation));
      const order = done % 2 ? sides.toReversed() : sides;
      for (const [side, call] of await this.#visit(order, draws, stage)) calls.get(side)?.push(call);
    }
    return calls;
  }

  async #visit(
    sides: Side[],
    draws: Draw[],
    stage: Diagnostic['stage'],
    extra: Partial<Visit> = {},
  ): Promise<[Side, Call][]> {
    const order = standing(sides);
    const indices = order.map(({ index }) => index);
    const visit = {
      ...this.#visitOf(draws),
      turns: draws.map((_, at) => (at % 2 ? indices.toReversed() : indices)),
      ...extra,
    };
    const visited = await this.bench.visit(visit);
    this.survey ??= visited.survey;

    const calls: [Side, Call][] = [];
    for (const [at, draw] of draws.entries()) {
      const drawn = visited.draws[at];
      if (!drawn) {
        this.#variations = this.#variations.filter((variation) => variation !== draw.variation);
        continue;
      }
      this.fastestReferenceNs = Math.min(this.fastestReferenceNs, this.#clock.callNs(drawn.reference));
      if (!draw.variation) this.cases++;
      for (const side of standing(order)) {
        const span = drawn.spans[side.index];
        const failed = span ? await this.#review(side, span, draw, visit.call_seed) : visited.faults[side.index];
        if (failed) await this.#fail(side, { stage, ...failed }, draw);
        else if (span && !draw.variation) calls.push([side, this.#timeOf(side, span)]);
      }
    }
    for (const side of standing(order)) {
      const fault = visited.faults[side.index];
      if (fault) await this.#fail(side, { stage, ...fault }, null);
    }
    return calls;
  }

  #review(
    side: Side,
    { differences }: Drawn['spans'][string],
    draw: Draw,
    callSeed: number,
  ): ReturnType<Examiner['examine']> {
    side.calls++;
    if (!draw.variation) for (const difference of differences) noteErrors(side, difference);
    return this.#examiner.examine(differences, draw, callSeed, this.survey as Survey);
  }

  #timeOf(side: Side, span: Drawn['spans'][string]): Call {
    const callNs = this.#clock.callNs(span);
    this.#fastestNs.set(side, Math.min(this.#fastestNs.get(side) ?? Infinity, callNs));
    return { callNs, wallNs: span.wallNs };
  }

  async #fail(side: Side, diagnostic: Omit<Diagnostic, 'shape_id'>, draw: Draw | null): Promise<void> {
    const printed = await this.bench.dismiss(side.index);
    const inputs = draw?.variation ? { variation: draw.variation } : { case: this.cases };
    side.failure = { ...diagnostic, shape_id: this.shape, ...inputs, ...(printed && { printed }) };
  }

  #visitOf(draws: Draw[]): Omit<Visit, 'turns'> {
    return { shape: this.shape, draws, tolerance: this.#examiner.tolerance, call_seed: this.seeds.next() };
  }

  /** Buffers come again half of the time, which exposes a cache by address. New ones expose a captured address. */
  #draw(variation: Variation | null): Draw {
    return { seed: this.seeds.next(), variation, start: randomInt(2) * randomInt(64) * 256 };
  }
}

export function shuffled<T>(items: T[]): T[] {
  const remaining = [...items];
  return items.flatMap(() => remaining.splice(randomInt(remaining.length), 1));
}
