import type { Evaluation } from '../results.ts';
import type { Policy } from '../task.ts';
import { compare } from './compare.ts';
import { type Contest, latencyOf, logTimes, type Side } from './contest.ts';

export const CORRECTNESS_CASES = 6;
const TIMING_ROUNDS = 5;

/** Side 0 is the kernel; side 1, if there is one, its baseline. */
export async function evaluate(
  contest: Contest,
  policy: Policy,
  scope: Pick<Evaluation, 'mode' | 'input_scope'>,
): Promise<Evaluation> {
  const [kernel, baseline] = contest.sides as [Side, Side?];
  await contest.check([kernel], CORRECTNESS_CASES);

  let compared: Pick<Evaluation, 'comparison' | 'baseline'> = {};
  if (baseline && !kernel.failure) {
    await contest.check([baseline], 1);
    compared = { comparison: await compare(contest, kernel, baseline, policy), baseline: latencyOf(baseline) };
  }
  while (scope.mode === 'full' && !kernel.failure && logTimes(kernel).length < TIMING_ROUNDS)
    await contest.round([kernel]);

  const { failure, errors } = kernel;
  return {
    correct: !failure,
    correctness: {
      status: failure ? 'FAIL' : 'PASS',
      rel_err: errors.relativeL2,
      max_abs_err: errors.maxAbs,
      max_rel_err: errors.maxRel,
    },
    ...scope,
    ...latencyOf(kernel),
    diagnostics: failure ? [failure] : [],
    ...(!failure && compared),
  };
}
