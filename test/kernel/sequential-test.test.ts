import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SequentialTest } from '../../src/kernel/sequential-test.ts';
import { median, medianInterval } from '../../src/kernel/statistics.ts';
import { normal, seeded } from '../support/random.ts';

const TRIALS = 500;

function decide(nextGain: () => number, marginPct = 1) {
  const sequence = new SequentialTest(marginPct);
  for (let rounds = 1; rounds <= 200; rounds++) {
    sequence.add(nextGain());
    if (sequence.verdict) return { verdict: sequence.verdict, rounds };
  }
  return { verdict: 'undecided', rounds: 200 };
}

function rate(verdict: string, reductionPct: number, noise: number, marginPct = 1) {
  const random = seeded(`${reductionPct}/${noise}`);
  const gain = () => -Math.log(1 - reductionPct / 100) + noise * normal(random);
  return (
    Array.from({ length: TRIALS }, () => decide(gain, marginPct)).filter((result) => result.verdict === verdict)
      .length / TRIALS
  );
}

test.each([0.005, 0.03, 0.2])(
  'with noise %d, a gain no greater than the margin is called faster in at most one in 100',
  (noise) => {
    expect(rate('faster', 0, noise)).toBeLessThanOrEqual(0.01);
    expect(rate('faster', 1, noise)).toBeLessThanOrEqual(0.01);
    expect(rate('faster', 0, noise, 0)).toBeLessThanOrEqual(0.01);
  },
);

test('a true 5% gain or loss is found in at least 95%', () => {
  expect(rate('faster', 5, 0.04)).toBeGreaterThanOrEqual(0.95);
  expect(rate('slower', -10, 0.04)).toBeGreaterThanOrEqual(0.95);
  expect(rate('faster', 5, 0.01, 10)).toBe(0);
});

test('however large the gain, it takes nine rounds, so one wild round cannot decide', () => {
  expect(decide(() => 10)).toEqual({ verdict: 'faster', rounds: 9 });
  expect(decide(() => -10)).toEqual({ verdict: 'slower', rounds: 9 });
});

test('the interval has the textbook ranks, and always holds the median', () => {
  const ranks = (count: number) => medianInterval(Array.from({ length: count }, (_, index) => index + 1));
  expect([5, 9, 20, 100].map(ranks)).toEqual([
    [1, 5],
    [2, 8],
    [6, 15],
    [40, 61],
  ]);
  const values = fc.array(fc.integer(), { minLength: 1, maxLength: 300 });
  fc.assert(
    fc.property(values, (all) => medianInterval(all)[0] <= median(all) && median(all) <= medianInterval(all)[1]),
    { seed: 1 },
  );
});
