import { createHmac, randomInt } from 'node:crypto';
import type { Bench, Difference, SpanResult } from '../../device/device.ts';
import type { Diagnostic, Latency } from '../results.ts';
import { geometricMean, mean, median, rounded } from '../statistics.ts';
import type { Policy } from '../task.ts';
import { objectionTo } from './judge.ts';

/** Short calls are batched into spans of about this length, so that starting and stopping a process hardly counts. */
const TARGET_SPAN_NS = 400_000;
const LONGEST_BATCHED_SPAN_NS = 20_000_000;
const MAX_BATCH = 16;
/** Caches go cold within a millisecond, so short spans are rehearsed first. A long one warms itself up. */
const WARM_UP_NS = 20_000_000;
const MAX_WARM_UP_PASSES = 2;

/** One kernel's standing. Times are nanoseconds for one call. */
export type Side = {
  index: number;
  failure: Diagnostic | null;
  /** The worst errors among all of its checked calls. */
  errors: { relativeL2: number | null; maxAbs: number | null; maxRel: number | null };
  /** For each shape, the two timed spans of each round. */
  timings: Map<string, number[][]>;
};

type Pace = { batch: number; passes: number };

/** Kernels meeting the same problem on one bench. Every timed call gets inputs that its kernel has never seen, and is checked. */
export class Contest {
  readonly sides: Side[];
  readonly #paces = new Map<string, Pace>();
  #drawn = 0;

  constructor(
    private readonly bench: Bench,
    readonly shapes: string[],
    kernelCount: number,
    private readonly policy: Policy,
    private readonly secret: string,
  ) {
    this.sides = Array.from({ length: kernelCount }, (_, index) => ({
      index,
      failure: null,
      errors: { relativeL2: null, maxAbs: null, maxRel: null },
      timings: new Map(shapes.map((shape) => [shape, []])),
    }));
  }

  /** Checks each side on `cases` inputs of every shape, stopping at its first failure. */
  async check(sides: Side[], cases: number): Promise<void> {
    for (const shape of this.shapes) {
      for (let done = 0; done < cases && standing(sides).length; done++) {
        await this.#visit('correctness', shape, { batch: 1, passes: 0 }, [standing(sides)]);
      }
    }
  }

  /**
   * Visits every shape, in random order. The sides run in a random order and then in its reverse (ABBA for two), so
   * that neither position nor drift favours any of them.
   */
  async round(sides: Side[]): Promise<void> {
    for (const shape of shuffled(this.shapes)) {
      const pace = this.#paces.get(shape) ?? (await this.#findPace(shape, sides));
      const order = shuffled(standing(sides));
      const times = await this.#visit('timing', shape, pace, [order, order.toReversed()]);
      for (const side of standing(order)) side.timings.get(shape)?.push(times.get(side) ?? []);
    }
  }

  /** The fewest timed calls that each round makes on any one shape, for each side. */
  get callsPerRound(): number {
    return 2 * Math.min(...[...this.#paces.values()].map(({ batch }) => batch));
  }

  async dismiss({ index }: Side): Promise<string> {
    return this.bench.dismiss(index);
  }

  async #findPace(shape: string, sides: Side[]): Promise<Pace> {
    const times = [...(await this.#visit('timing', shape, { batch: 1, passes: 1 }, [standing(sides)])).values()].flat();
    const [fastest, slowest] = [Math.min(...times), Math.max(...times)];
    const batch = Math.min(TARGET_SPAN_NS / fastest, LONGEST_BATCHED_SPAN_NS / slowest, MAX_BATCH);
    const passes = Math.min(Math.floor(WARM_UP_NS / fastest), MAX_WARM_UP_PASSES);
    const pace = { batch: Math.max(1, Math.round(batch)), passes };
    this.#paces.set(shape, pace);
    return pace;
  }

  /** The sides of each turn get the same new inputs. Returns each side's time for one call, span by span. */
  async #visit(
    stage: Diagnostic['stage'],
    shape: string,
    { batch, passes }: Pace,
    turns: Side[][],
  ): Promise<Map<Side, number[]>> {
    const times = new Map<Side, number[]>();
    const spans = turns.flatMap((sides, draw) => sides.map(({ index }) => ({ side: index, draw })));
    if (!spans.length) return times;
    const { atol, rtol, timeoutSeconds: seconds } = this.policy;
    const draws = turns.map(() => this.#seeds(batch));
    const warm_up = { passes, seeds: passes ? Array(batch).fill(this.#seeds(1)[0]) : [] };
    const results = await this.bench.visit({ shape, draws, spans, warm_up, atol, rtol, seconds });

    for (const [position, side] of turns.flat().entries()) {
      const result = results[position] ?? null;
      const message = side.failure ? null : this.#review(side, result);
      if (message) {
        const printed = result && 'fault' in result ? result.printed : await this.dismiss(side);
        side.failure = { stage, shape_id: shape, message, ...(printed && { printed }) };
      }
      if (result && 'wallNs' in result) times.set(side, [...(times.get(side) ?? []), this.#cost(result) / batch]);
    }
    return times;
  }

  #review(side: Side, result: SpanResult): string | null {
    if (!result) return 'its process has ended';
    if ('fault' in result) return result.fault;
    for (const difference of result.differences) noteErrors(side, difference);
    return result.differences.map((difference) => objectionTo(difference, this.policy.rtol)).find(Boolean) ?? null;
  }

  // A kernel that escapes its cores gains nothing by it, because its CPU time is then what counts.
  #cost({ wallNs, cpuNs }: { wallNs: number; cpuNs: number }): number {
    const span = Math.max(wallNs, cpuNs / this.bench.facts.threads);
    return Math.max(span - this.bench.overheadNs, span / 2);
  }

  #seeds(count: number): number[] {
    const next = (): number =>
      createHmac('sha256', this.secret)
        .update(String(this.#drawn++))
        .digest()
        .readUInt32BE();
    return Array.from({ length: count }, next);
  }
}

export function standing(sides: Side[]): Side[] {
  return sides.filter(({ failure }) => !failure);
}

/** For each round, the log of the side's time, averaged over shapes. The faster of its two spans counts. */
export function logTimes({ timings }: Side): number[] {
  const byShape = [...timings.values()];
  const rounds = Math.min(...byShape.map(({ length }) => length));
  return Array.from({ length: rounds }, (_, round) =>
    mean(byShape.map((all) => Math.log(Math.min(...(all[round] ?? []))))),
  );
}

export function latencyOf(side: Side): Latency {
  if (side.failure || !logTimes(side).length) {
    return { latency_us_geomean: null, latency_us_arith_mean: null, latency_us_by_shape: {} };
  }
  const byShape = [...side.timings].map(([shape, rounds]) => {
    return [shape, rounded(median(rounds.map((spans) => Math.min(...spans))) / 1_000)] as const;
  });
  const times = byShape.map(([, time]) => time);
  return {
    latency_us_geomean: rounded(geometricMean(times)),
    latency_us_arith_mean: rounded(mean(times)),
    latency_us_by_shape: Object.fromEntries(byShape),
  };
}

function noteErrors({ errors }: Side, difference: Difference): void {
  if ('unlike' in difference) return;
  for (const metric of ['relativeL2', 'maxAbs', 'maxRel'] as const) {
    const value = difference[metric];
    if (typeof value === 'number') errors[metric] = Math.max(errors[metric] ?? 0, rounded(value));
  }
}

function shuffled<T>(items: T[]): T[] {
  const remaining = [...items];
  return items.flatMap(() => remaining.splice(randomInt(remaining.length), 1));
}
