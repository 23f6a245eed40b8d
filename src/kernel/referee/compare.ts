import { type Comparison, explainFailure } from '../results.ts';
import { SequentialTest, type Verdict } from '../sequential-test.ts';
import { mean, median, medianInterval, rounded, sum } from '../statistics.ts';
import type { Policy } from '../task.ts';
import { type Contest, logTimes, type Side } from './contest.ts';

const MAX_ROUNDS = 200;
const TEST_BUDGET_MS = 20 * 60_000;
/** Timed calls for each side and shape. A guard that fails on few gets more, since one stall of the machine can fail it. */
const GUARD_CALLS = [100, 300];
const GUARD_BUDGET_MS = 30_000;

type Decision = { verdict: Verdict; reason: string };

/** Times two correct kernels against each other until the test decides. */
export async function compare(contest: Contest, candidate: Side, baseline: Side, policy: Policy): Promise<Comparison> {
  const match = new Match(contest, candidate, baseline);
  const tested = await match.test(policy);
  const { verdict, reason } = tested.verdict === 'faster' ? await match.guard(tested) : tested;
  const gains = match.gains();
  if (baseline.failure) {
    const reason = `the baseline fails ${explainFailure({ diagnostics: [baseline.failure] })}`;
    return { speedup: null, interval: null, verdict: 'undecided', rounds: gains.length, reason };
  }
  const speedupOf = (gain: number): number => rounded(Math.exp(gain));
  const [low, high] = medianInterval(gains);
  return {
    speedup: speedupOf(median(gains)),
    interval: [speedupOf(low), speedupOf(high)],
    verdict,
    rounds: gains.length,
    reason,
  };
}

class Match {
  constructor(
    private readonly contest: Contest,
    private readonly candidate: Side,
    private readonly baseline: Side,
  ) {}

  gains(): number[] {
    const [ours, theirs] = [logTimes(this.candidate), logTimes(this.baseline)];
    return ours.slice(0, theirs.length).map((time, round) => (theirs[round] ?? NaN) - time);
  }

  async test({ minImprovementPct, minRounds }: Policy): Promise<Decision> {
    const test = new SequentialTest(minImprovementPct);
    const deadline = performance.now() + TEST_BUDGET_MS;
    for (let round = 1; await this.#playRound(); round++) {
      test.add(this.gains().at(-1) ?? NaN);
      if (round < minRounds) continue;
      if (test.verdict === 'faster') return { verdict: 'faster', reason: `faster by more than ${minImprovementPct}%` };
      if (test.verdict === 'slower') return { verdict: 'slower', reason: `slower by more than ${minImprovementPct}%` };
      if (test.verdict) return { verdict: 'undecided', reason: `any gain is below ${minImprovementPct + 1}%` };
      if (round >= MAX_ROUNDS || performance.now() > deadline) break;
    }
    return { verdict: 'undecided', reason: 'the timings are too noisy to tell' };
  }

  /** The test sees each round's faster span, which hides a kernel that is slow now and then. Total time does not. */
  async guard(tested: Decision): Promise<Decision> {
    for (const calls of GUARD_CALLS) {
      const deadline = performance.now() + GUARD_BUDGET_MS;
      const needsMore = (): boolean => this.gains().length * this.contest.callsPerRound < calls;
      while (needsMore() && performance.now() < deadline && (await this.#playRound()));
      if (this.#totalTimeGain() > 0) return tested;
    }
    return { verdict: 'undecided', reason: 'usually faster, but its slow calls make its total time no better' };
  }

  /** False once either side has failed. */
  async #playRound(): Promise<boolean> {
    const bothStand = (): boolean => !this.candidate.failure && !this.baseline.failure;
    if (bothStand()) await this.contest.round([this.candidate, this.baseline]);
    return bothStand();
  }

  #totalTimeGain(): number {
    const total = ({ timings }: Side, shape: string): number => sum(timings.get(shape)?.flat() ?? []);
    return mean(
      this.contest.shapes.map((shape) => Math.log(total(this.baseline, shape) / total(this.candidate, shape))),
    );
  }
}
