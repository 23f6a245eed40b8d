import type { Policy } from '../policy.ts';
import { type Comparison, explainFailure } from '../results.ts';
import { SequentialTest, type Verdict } from '../sequential-test.ts';
import { mean, median, medianInterval, rounded, sum } from '../statistics.ts';
import type { Contest } from './contest.ts';
import { callsOf, fewestCalls, logTimes, type Side } from './side.ts';

const MAX_ROUNDS = 200;
const TEST_BUDGET_MS = 20 * 60_000;
/** A gain below this, in log terms, could be the luck of one pair of processes. */
const BEYOND_LUCK = 0.2;
/** Calls for each side and shape. A guard that fails on few gets more, since one stall of the machine can fail it. */
const GUARD_CALLS = [100, 300, 900];
const GUARD_BUDGET_MS = 20_000;
const LEAST_GUARD_ROUNDS = 6;
const LEAST_ROUNDS_IF_FAR_SLOWER = 3;

type Decision = { verdict: Verdict; reason: string };

/** Times two correct kernels against each other until the test decides. */
export async function compare(contest: Contest, candidate: Side, baseline: Side, policy: Policy): Promise<Comparison> {
  const match = new Match(contest, candidate, baseline, policy);
  const tested = await match.test();
  const { verdict, reason } = tested.verdict === 'faster' ? await match.confirm(tested) : tested;
  const gains = match.gains();
  if (baseline.failure) return withoutBaseline(baseline, gains.length);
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

function withoutBaseline({ failure }: Side, rounds: number): Comparison {
  const reason = `the baseline fails ${explainFailure({ diagnostics: failure ? [failure] : [] })}`;
  return { speedup: null, interval: null, verdict: 'undecided', rounds, reason };
}

class Match {
  constructor(
    private readonly contest: Contest,
    private readonly candidate: Side,
    private readonly baseline: Side,
    private readonly policy: Policy,
  ) {}

  gains(): number[] {
    const [ours, theirs] = [logTimes(this.candidate), logTimes(this.baseline)];
    return ours.slice(0, theirs.length).map((time, round) => (theirs[round] ?? NaN) - time);
  }

  async test(): Promise<Decision> {
    const { minImprovementPct, minRounds } = this.policy;
    const test = new SequentialTest(minImprovementPct);
    const deadline = performance.now() + TEST_BUDGET_MS;
    // Some rounds have been played already.
    for (let round = 1; round <= this.gains().length || (await this.#playRound()); round++) {
      test.add(this.gains()[round - 1] ?? NaN);
      if (round < minRounds) continue;
      if (this.#isFarSlower()) return { verdict: 'slower', reason: 'over twice as slow in every round' };
      if (test.verdict === 'faster') return { verdict: 'faster', reason: `faster by more than ${minImprovementPct}%` };
      if (test.verdict === 'slower') return { verdict: 'slower', reason: `slower by more than ${minImprovementPct}%` };
      if (test.verdict) return { verdict: 'undecided', reason: `any gain is below ${minImprovementPct + 1}%` };
      if (round >= MAX_ROUNDS || performance.now() > deadline) break;
    }
    return { verdict: 'undecided', reason: 'the timings are too noisy to tell' };
  }

  /** The test sees each round's fastest call, which hides a kernel that is slow now and then. Total time does not. */
  async confirm(tested: Decision): Promise<Decision> {
    const margin = -Math.log(1 - this.policy.minImprovementPct / 100);
    if (medianInterval(this.gains())[0] < margin + BEYOND_LUCK) await this.contest.restart();
    let reason = '';
    for (const calls of GUARD_CALLS) {
      const deadline = performance.now() + GUARD_BUDGET_MS;
      const needsMore = (): boolean =>
        this.gains().length < LEAST_GUARD_ROUNDS ||
        (fewestCalls(this.candidate) < calls && performance.now() < deadline);
      while (needsMore() && (await this.#playRound()));
      if (!(medianInterval(this.gains())[0] > margin)) reason = 'the gain did not come again in new processes';
      else if (this.#totalTimeGain() > 0) return tested;
      else reason = 'usually faster, but its slow calls make its total time no better';
    }
    return { verdict: 'undecided', reason };
  }

  /** Such a kernel's rounds are the dearest, and a wrong `slower` promotes nothing. */
  #isFarSlower(): boolean {
    return this.gains().length >= LEAST_ROUNDS_IF_FAR_SLOWER && Math.max(...this.gains()) < -Math.LN2;
  }

  /** False once either side has failed. */
  async #playRound(): Promise<boolean> {
    const bothStand = (): boolean => !this.candidate.failure && !this.baseline.failure;
    if (bothStand()) await this.contest.round();
    return bothStand();
  }

  #totalTimeGain(): number {
    const total = (side: Side, shape: string): number => sum(callsOf(side, shape).map(({ wallNs }) => wallNs));
    return mean(
      this.contest.shapes.map((shape) => Math.log(total(this.baseline, shape) / total(this.candidate, shape))),
    );
  }
}
