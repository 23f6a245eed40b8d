import { explainFailure, type Trial } from '../results.ts';
import { median } from '../statistics.ts';
import type { Contest } from './contest.ts';
import { latencyOf, logTimes, type Side, standing } from './side.ts';

const FIRST_RUNG_ROUNDS = 2;

export type Entry = Pick<Trial, 'kernel_id' | 'parameters'>;

/**
 * Successive halving. All settings are timed briefly, side by side; the slower half leaves and the rest get twice
 * the rounds, so that most measurements go to the settings that are hardest to tell apart. Returns them best first.
 */
export async function race(contest: Contest, entries: Entry[]): Promise<Trial[]> {
  await contest.begin();
  await contest.check(1);
  let field = standing(contest.sides);
  const eliminated: Side[] = [];
  for (let rounds = FIRST_RUNG_ROUNDS; field.length; rounds *= 2) {
    for (let round = 0; round < rounds; round++) await contest.round(field);
    const ranked = rank(standing(field));
    field = ranked.length > 2 ? ranked.slice(0, Math.ceil(ranked.length / 2)) : [];
    const leaving = ranked.slice(field.length);
    eliminated.unshift(...leaving);
    for (const side of leaving) await contest.bench.dismiss(side.index);
  }
  const failed = contest.sides.filter(({ failure }) => failure);
  return [...eliminated, ...failed].map((side) => ({
    ...(entries[side.index] as Entry),
    rounds: logTimes(side).length,
    latency_us_geomean: latencyOf(side).latency_us_geomean,
    ...(side.failure && { failure: explainFailure({ diagnostics: [side.failure] }).slice(0, 1_000) }),
  }));
}

/** Each round is judged against its own median, so that a slow spell of the machine counts against nobody. */
function rank(sides: Side[]): Side[] {
  const times = sides.map(logTimes);
  const typical = (round: number): number => median(times.map((all) => all[round] ?? NaN));
  const scores = new Map(
    sides.map((side, at) => [side, median(times[at]?.map((time, round) => time - typical(round)) ?? [])]),
  );
  return sides.toSorted((a, b) => (scores.get(a) ?? 0) - (scores.get(b) ?? 0));
}
