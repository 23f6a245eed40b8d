import type { Peak } from '../../device/device.ts';
import type { Policy } from '../policy.ts';
import type { Problem } from '../problem.ts';
import type { Evaluation, Latency, Performance } from '../results.ts';
import { physicalFloor, utilisation } from '../roofline.ts';
import { geometricMean, median, rounded } from '../statistics.ts';
import type { EvaluateTask } from '../task.ts';
import { formatLatency } from '../wording.ts';
import { compare } from './compare.ts';
import type { Contest } from './contest.ts';
import { callsOf, fewestCalls, latencyOf, logTimes, medianLatency, type Side } from './side.ts';

const CORRECTNESS_CASES = 6;
const TIMING_ROUNDS = 2;

export type Terms = { problem: Problem; policy: Policy; peak: Peak | null; input_scope: Evaluation['input_scope'] };

/** Side 0 is the kernel; side 1, if there is one, its baseline. `peak` is null if nothing is timed. */
export async function evaluate(contest: Contest, task: EvaluateTask, terms: Terms): Promise<Evaluation> {
  const [kernel, baseline] = contest.sides as [Side, Side?];
  await contest.begin([kernel]);
  const latencies: Latency[] = [];
  const repetitions = baseline ? 1 : (task.repetitions ?? 1);
  for (let done = 0; terms.peak && done < repetitions && !kernel.failure; done++) {
    if (done) await contest.restart();
    contest.forgetTimings();
    while (!kernel.failure && needsTiming(kernel, task)) await contest.round();
    refuseImpossible(contest, kernel, terms.problem, terms.peak);
    latencies.push(latencyOf(kernel));
  }
  const comparison = baseline && !kernel.failure ? await compare(contest, kernel, baseline, terms.policy) : null;
  if (!kernel.failure) await contest.check(task.cases ?? CORRECTNESS_CASES);

  const { failure, errors } = kernel;
  const latency = baseline ? latencyOf(kernel) : medianLatency(failure ? [] : latencies);
  const finite = (error: number): number | null => (error < 1e150 ? rounded(error) : null);
  return {
    correct: !failure,
    correctness: {
      status: failure ? 'FAIL' : 'PASS',
      calls: kernel.calls,
      rel_err: finite(errors.relativeL2),
      max_abs_err: finite(errors.maxAbs),
      max_rel_err: finite(errors.maxRel),
    },
    mode: task.mode,
    input_scope: terms.input_scope,
    confined: contest.bench.facts.confined,
    ...latency,
    ...performanceOf(contest, kernel, latency, terms),
    diagnostics: failure ? [failure] : [],
    ...(!failure && baseline && comparison && { comparison, baseline: latencyOf(baseline) }),
  };
}

function needsTiming(kernel: Side, { rounds = TIMING_ROUNDS, timedRuns = 0 }: EvaluateTask): boolean {
  return logTimes(kernel).length < rounds || fewestCalls(kernel) < timedRuns;
}

function refuseImpossible({ heats }: Contest, kernel: Side, problem: Problem, peak: Peak): void {
  const times = latencyOf(kernel).latency_us_by_shape;
  for (const { shape, survey, fastestReferenceNs } of heats) {
    if (!survey) continue;
    // If the reference itself is that fast, it does less than its outputs' size suggests.
    const floorUs = physicalFloor(survey, problem.rooflines[shape], peak) * 1e6;
    const us = times[shape] ?? Infinity;
    if (us >= floorUs || fastestReferenceNs / 1_000 < floorUs) continue;
    const message = `${formatLatency(us)} is physically impossible: this device needs over ${formatLatency(floorUs)} to move the data`;
    kernel.failure ??= { stage: 'timing', shape_id: shape, message };
  }
}

function performanceOf(
  { heats, bench }: Contest,
  kernel: Side,
  latency: Latency,
  { problem, peak }: Terms,
): Performance {
  const percent = (share: number | null): number | null =>
    share === null ? null : Number((100 * share).toPrecision(3));
  const byShape = heats.flatMap(({ shape, survey }) => {
    const us = latency.latency_us_by_shape[shape];
    if (us === undefined || !survey || !peak) return [];
    const calls = callsOf(kernel, shape).map(({ callNs }) => rounded(callNs / 1_000));
    const share = utilisation(us / 1e6, {
      survey,
      peak,
      roofline: problem.rooflines[shape],
      deviceName: bench.facts.name,
    });
    const spread = { min_us: Math.min(...calls), median_us: rounded(median(calls)), max_us: Math.max(...calls) };
    return [{ shape, share, figures: { calls: calls.length, ...spread, utilisation_pct: percent(share) } }];
  });
  const shares = byShape.flatMap(({ share }) => share ?? []);
  return {
    utilisation_pct: percent(shares.length && shares.length === byShape.length ? geometricMean(shares) : null),
    performance_by_shape: Object.fromEntries(byShape.map(({ shape, figures }) => [shape, figures])),
  };
}
