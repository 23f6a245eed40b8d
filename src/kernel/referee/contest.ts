import { createHmac, randomInt } from 'node:crypto';
import type { Bench, Difference, SpanResult, Visit } from '../../device/device.ts';
import type { Diagnostic, Latency } from '../results.ts';
import { geometricMean, mean, median, rounded } from '../statistics.ts';
import type { Policy } from '../task.ts';
import { objectionTo } from './judge.ts';

/** Short calls are batched into spans of about this length, so that starting and stopping a process hardly counts. */
const TARGET_SPAN_NS = 400_000;
const LONGEST_BATCHED_SPAN_NS = 20_000_000;
const MAX_BATCH = 16;
/** A call that takes this long warms itself up. */
const NO_WARM_UP_ABOVE_NS = 50_000_000;

/** One kernel's standing. Times are nanoseconds for one call. */
export type Side = {
  index: number;
  failure: Diagnostic | null;
  /** The worst errors among all of its checked calls. */
  errors: { relativeL2: number | null; maxAbs: number | null; maxRel: number | null };
  /** For each shape, the two timed spans of each round. */
  timings: Map<string, number[][]>;
};

type Pace = { batch: number; warmsUp: boolean };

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
        const spans = standing(sides).map(({ index }) => ({ side: index, draw: 0, checked: true }));
        await this.#visit('correctness', { shape, draws: [this.#seeds(1)], spans });
      }
    }
  }

  /**
   * Visits every shape, in random order. The sides run in a random order and then in its reverse (ABBA for two), once
   * to warm up and once timed, so that neither position nor drift favours any of them.
   */
  async round(sides: Side[]): Promise<void> {
    for (const shape of shuffled(this.shapes)) {
      const { batch, warmsUp } = this.#paces.get(shape) ?? (await this.#findPace(shape, sides));
      const order = shuffled(standing(sides));
      if (!order.length) return;
      const timed = [...spansOf(order, 0, true), ...spansOf(order.toReversed(), 1, true)];
      const warmUp = warmsUp ? timed.map(({ side }) => ({ side, draw: 2, checked: false })) : [];
      const draws = [this.#seeds(batch), this.#seeds(batch), ...(warmsUp ? [this.#warmUpSeeds(batch)] : [])];
      const times = (await this.#visit('timing', { shape, draws, spans: [...warmUp, ...timed] })).slice(warmUp.length);
      for (const { index, timings } of standing(order)) {
        timings.get(shape)?.push(times.filter((_, position) => timed[position]?.side === index));
      }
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
    let pace: Pace = { batch: 1, warmsUp: true };
    // A lone call runs cold and looks slow, so a batch that it suggests is measured again.
    for (let pass = 0; pass === 0 || (pass === 1 && pace.batch > 1); pass++) {
      const spans = spansOf(standing(sides), 0, false);
      const times = await this.#visit('timing', { shape, draws: [this.#warmUpSeeds(pace.batch)], spans });
      const measured = times.filter(Number.isFinite);
      const [fastest, slowest] = [Math.min(...measured), Math.max(...measured)];
      const batch = Math.min(TARGET_SPAN_NS / fastest, LONGEST_BATCHED_SPAN_NS / slowest, MAX_BATCH);
      pace = { batch: Math.max(1, Math.round(batch)), warmsUp: fastest < NO_WARM_UP_ABOVE_NS };
    }
    this.#paces.set(shape, pace);
    return pace;
  }

  /** Returns the time of one call in each span; NaN where the side has failed. */
  async #visit(stage: Diagnostic['stage'], plan: Pick<Visit, 'shape' | 'draws' | 'spans'>): Promise<number[]> {
    const { atol, rtol, timeoutSeconds: seconds } = this.policy;
    const results = await this.bench.visit({ ...plan, atol, rtol, seconds });
    const times: number[] = [];
    for (const [position, { side: index, draw }] of plan.spans.entries()) {
      const side = this.sides[index] as Side;
      const result = results[position] ?? null;
      const message = side.failure ? null : this.#review(side, result);
      if (message) {
        const printed = result && 'fault' in result ? result.printed : await this.dismiss(side);
        side.failure = { stage, shape_id: plan.shape, message, ...(printed && { printed }) };
      }
      times.push(result && 'wallNs' in result ? this.#cost(result) / (plan.draws[draw]?.length ?? 1) : NaN);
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
    const next = (): number => createHmac('sha256', this.secret).update(String(this.#drawn++)).digest().readUInt32BE();
    return Array.from({ length: count }, next);
  }

  #warmUpSeeds(count: number): number[] {
    return Array(count).fill(this.#seeds(1)[0]);
  }
}

export function standing(sides: Side[]): Side[] {
  return sides.filter(({ failure }) => !failure);
}

/** For each round, the log of the side's time, averaged over shapes. The faster of its two spans counts. */
export function logTimes({ timings }: Side): number[] {
  const byShape = [...timings.values()];
  const rounds = Math.min(...byShape.map(({ length }) => length));
  return Array.from({ length: rounds }, (_, round) => mean(byShape.map((all) => Math.log(Math.min(...(all[round] ?? []))))));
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

function spansOf(sides: Side[], draw: number, checked: boolean): Visit['spans'] {
  return sides.map(({ index }) => ({ side: index, draw, checked }));
}

function shuffled<T>(items: T[]): T[] {
  const remaining = [...items];
  return items.flatMap(() => remaining.splice(randomInt(remaining.length), 1));
}
