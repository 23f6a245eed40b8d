import type { Summary } from '../receipt.ts';
import { binomialInterval, logChoose } from './distributions.ts';

export type Reliability = { k: number; pass_k: number; interval: [number, number]; scenarios: number };

/**
 * pass^k: the chance that k trials of a scenario all pass, averaged over the scenarios that ran live.
 * Null if none of them had k trials. An unverified trial, or one that never ran, is not a pass.
 */
export function reliabilityOf(summaries: Summary[], k: number): Reliability | null {
  const trialsOf = ({ passed, failed, unverified }: Summary): number => passed + failed + unverified;
  const live = summaries.filter(({ model }) => model === 'live');
  const complete = live.filter((summary) => trialsOf(summary) >= k);
  if (complete.length === 0) return null;

  let total = 0;
  let groups = Infinity;
  for (const summary of complete) {
    total += Math.exp(logChoose(summary.passed, k) - logChoose(trialsOf(summary), k));
    groups = Math.min(groups, Math.floor(trialsOf(summary) / k));
  }
  // Each disjoint group of k trials is one independent yes or no. The estimate averages over all ways to group them,
  // and scenarios differ; both only lessen its spread, so the binomial interval is on the safe side.
  const interval = binomialInterval(total * groups, live.length * groups);
  return { k, pass_k: total / live.length, interval, scenarios: live.length };
}
