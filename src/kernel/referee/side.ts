// What is known about one kernel in a contest. Times are in nanoseconds.
import type { Difference } from '../../device/bench.ts';
import type { Diagnostic, Latency } from '../results.ts';
import { geometricMean, mean, median, rounded } from '../statistics.ts';
import { relativeL2Of } from './judge.ts';

/** `wallNs` is the whole span, by the referee's own clock. */
export type Call = { callNs: number; wallNs: number };

export type Side = {
  index: number;
  failure: Diagnostic | null;
  calls: number;
  /** The worst among its calls on the problem's own inputs. */
  errors: { relativeL2: number; maxAbs: number; maxRel: number };
  /** For each shape, the timed calls of each round. */
  timings: Map<string, Call[][]>;
};

export function newSide(index: number, shapes: string[]): Side {
  return {
    index,
    failure: null,
    calls: 0,
    errors: { relativeL2: 0, maxAbs: 0, maxRel: 0 },
    timings: noTimings(shapes),
  };
}

export function noTimings(shapes: string[]): Side['timings'] {
  return new Map(shapes.map((shape) => [shape, []]));
}

export function callsOf({ timings }: Side, shape: string): Call[] {
  return timings.get(shape)?.flat() ?? [];
}

/** On any one shape. */
export function fewestCalls(side: Side): number {
  return Math.min(...[...side.timings.keys()].map((shape) => callsOf(side, shape).length));
}

export function standing(sides: Side[]): Side[] {
  return sides.filter(({ failure }) => !failure);
}

export function noteErrors({ errors }: Side, difference: Difference): void {
  if ('unlike' in difference || !difference.spread) return;
  errors.relativeL2 = Math.max(errors.relativeL2, relativeL2Of(difference));
  errors.maxAbs = Math.max(errors.maxAbs, difference.spread.maxAbs);
  errors.maxRel = Math.max(errors.maxRel, difference.spread.maxRel);
}

/** A round's time on one shape. Its first calls run cold and noise only ever adds, so the faster half counts. */
function roundTime(calls: Call[]): number {
  const fastestFirst = calls.map(({ callNs }) => callNs).sort((a, b) => a - b);
  return geometricMean(fastestFirst.slice(0, Math.ceil(calls.length / 2)));
}

/** For each round, the log of the side's time, averaged over shapes. */
export function logTimes({ timings }: Side): number[] {
  const byShape = [...timings.values()];
  const count = Math.min(...byShape.map(({ length }) => length));
  return Array.from({ length: count }, (_, at) => mean(byShape.map((rounds) => Math.log(roundTime(rounds[at] ?? [])))));
}

export function latencyOf(side: Side): Latency {
  if (side.failure || !logTimes(side).length) return summarise([]);
  return summarise([...side.timings].map(([shape, rounds]) => [shape, median(rounds.map(roundTime)) / 1_000]));
}

/** Each shape's median over several measurements. */
export function medianLatency(latencies: Latency[]): Latency {
  const shapes = Object.keys(latencies.at(-1)?.latency_us_by_shape ?? {});
  return summarise(
    shapes.map((shape) => [shape, median(latencies.map((one) => one.latency_us_by_shape[shape] ?? NaN))]),
  );
}

function summarise(byShape: [string, number][]): Latency {
  const times = byShape.map(([, time]) => time);
  return {
    latency_us_geomean: times.length ? rounded(geometricMean(times)) : null,
    latency_us_arith_mean: times.length ? rounded(mean(times)) : null,
    latency_us_by_shape: Object.fromEntries(byShape.map(([shape, time]) => [shape, rounded(time)])),
  };
}
