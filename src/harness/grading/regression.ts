import type { Summary } from '../receipt.ts';
import { chanceOfSoMany, type Stratum } from './distributions.ts';

const SIGNIFICANCE = 0.05;
const MAX_NAMED = 5;

export type Comparison = {
  regressed: boolean;
  reason: string;
  p_value: number | null;
  /** Those that make it a regression. */
  scenarios: string[];
  /** How many scenarios have a verdict on both sides. */
  compared: number;
};

/** Unverified trials count on neither side. */
export function compareWithBaseline(baseline: Summary[], now: Summary[]): Comparison {
  const earlier = new Map(baseline.filter(hasVerdict).map((summary) => [summary.scenario, summary]));
  const required = now.filter(({ must_pass, failed }) => must_pass && failed > 0).map(({ scenario }) => scenario);
  const unexcused = now
    .filter(({ scenario, failed }) => failed > 0 && !earlier.has(scenario))
    .map(({ scenario }) => scenario);
  const broken: string[] = [];
  const worse: string[] = [];
  const strata: Stratum[] = [];
  let compared = 0;
  for (const after of now.filter(hasVerdict)) {
    const before = earlier.get(after.scenario);
    if (!before) continue;
    compared++;
    if (before.model !== 'live' && after.model !== 'live') {
      if (before.failed === 0 && after.failed > 0) broken.push(after.scenario);
      continue;
    }
    const [was, is] = [countsOf(before), countsOf(after)];
    strata.push({
      trials: was.trials + is.trials,
      failures: was.failed + is.failed,
      drawn: is.trials,
      seen: is.failed,
    });
    if (is.failed / is.trials > was.failed / was.trials) worse.push(after.scenario);
  }

  const p_value = strata.length > 0 ? Number(chanceOfSoMany(strata).toPrecision(6)) : null;
  const chance = p_value === null ? '' : ` (p = ${p_value.toPrecision(2)})`;
  const findings = Object.entries({
    'must pass, and failed': required,
    'failed, with no verdict in the baseline': unexcused,
    'passed in the baseline, and failed now': broken,
    [`failed more often than chance explains${chance}`]: p_value !== null && p_value <= SIGNIFICANCE ? worse : [],
  }).filter(([, names]) => names.length > 0);
  const noFinding =
    compared > 0
      ? `no drop is established over ${compared} shared scenario${compared > 1 ? 's' : ''}${chance}`
      : 'no scenario has a verdict in both runs';
  return {
    regressed: findings.length > 0,
    reason: findings.map(([what, names]) => `${what}: ${listOf(names)}`).join('; ') || noFinding,
    p_value,
    scenarios: [...new Set(findings.flatMap(([, names]) => names))].sort(),
    compared,
  };
}

function hasVerdict({ passed, failed }: Summary): boolean {
  return passed + failed > 0;
}

/** However often a replay or a script is repeated, it is one trial. */
function countsOf({ model, passed, failed }: Summary): { trials: number; failed: number } {
  return model === 'live' ? { trials: passed + failed, failed } : { trials: 1, failed: Math.min(failed, 1) };
}

function listOf(names: string[]): string {
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return names.toSorted().slice(0, MAX_NAMED).join(', ') + more;
}
