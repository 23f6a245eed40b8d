import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { junitOf } from '../../src/harness/grading/junit.ts';
import { compareWithBaseline } from '../../src/harness/grading/regression.ts';
import { reliabilityOf } from '../../src/harness/grading/reliability.ts';

const summary = (scenario, passed, failed, fields = {}) => ({
  scenario,
  status: failed ? 'failed' : fields.unverified ? 'unverified' : 'passed',
  model: 'live',
  sub_goals: [],
  failure: null,
  duration_ms: 1_500,
  must_pass: false,
  passed,
  failed,
  unverified: 0,
  ...fields,
});
const replay = { model: 'replay' };

describe('pass^k', () => {
  test('is the mean chance that k trials all pass', () => {
    const reliability = reliabilityOf([summary('a', 3, 1), summary('b', 4, 0), summary('c', 1, 3)], 2);
    expect(reliability).toMatchObject({ k: 2, pass_k: expect.closeTo((0.5 + 1 + 0) / 3, 12), scenarios: 3 });
  });

  test.each([
    [7, 3, 0.3475, 0.9333],
    [10, 0, 0.6915, 1],
    [0, 10, 0, 0.3085],
  ])("of %i passes and %i failures has Clopper and Pearson's interval", (passed, failed, low, high) => {
    const { interval } = reliabilityOf([summary('a', passed, failed)], 1);
    expect(interval).toEqual([expect.closeTo(low, 3), expect.closeTo(high, 3)]);
  });

  test('comes from live trials only, and from enough of them', () => {
    const repeated = [summary('a', 5, 0, replay), summary('b', 5, 0, { model: 'script' })];
    expect(reliabilityOf(repeated, 5)).toBeNull();
    expect(reliabilityOf([summary('a', 2, 0)], 3)).toBeNull();
    expect(reliabilityOf([...repeated, summary('c', 4, 1)], 5)).toMatchObject({ pass_k: 0, scenarios: 1 });
  });

  test('counts no unverified or missing trial as a pass', () => {
    const summaries = [
      summary('a', 3, 0),
      summary('b', 2, 0, { unverified: 1 }),
      summary('c', 0, 0, { unverified: 1 }),
    ];
    expect(reliabilityOf(summaries, 3).pass_k).toBeCloseTo(1 / 3, 12);
  });
});

describe('a baseline', () => {
  test("of one scenario gives Fisher's exact test", () => {
    expect(compareWithBaseline([summary('a', 9, 1)], [summary('a', 3, 7)])).toMatchObject({
      regressed: true,
      p_value: expect.closeTo(0.009883, 5),
      scenarios: ['a'],
    });
    expect(compareWithBaseline([summary('a', 3, 7)], [summary('a', 9, 1)]).regressed).toBe(false);
  });

  test('of single trials gives the sign test', () => {
    const run = (count, passed) => Array.from({ length: count }, (_, n) => summary(`s${n}`, passed, 1 - passed));
    expect(compareWithBaseline(run(4, 1), run(4, 0))).toMatchObject({ regressed: false, p_value: 1 / 16 });
    expect(compareWithBaseline(run(5, 1), run(5, 0))).toMatchObject({ regressed: true, p_value: 1 / 32 });
    expect(compareWithBaseline(run(2_000, 1), run(2_000, 0))).toMatchObject({ regressed: true, compared: 2_000 });
  });

  test('is compared only where both runs have a verdict', () => {
    const unverified = summary('b', 0, 0, { unverified: 9 });
    expect(compareWithBaseline([summary('a', 9, 0), summary('b', 9, 0)], [unverified, summary('c', 9, 0)])).toEqual({
      regressed: false,
      reason: 'no scenario has a verdict in both runs',
      p_value: null,
      scenarios: [],
      compared: 0,
    });
  });

  test('excuses no failure of a scenario that it has no verdict on', () => {
    const now = [summary('a', 9, 0), summary('new', 8, 1)];
    expect(compareWithBaseline([summary('a', 9, 0)], now)).toMatchObject({ regressed: true, scenarios: ['new'] });
  });

  test('excuses no failure of a scenario that must pass', () => {
    const now = [summary('a', 9, 1, { must_pass: true })];
    for (const baseline of [[], [summary('a', 0, 10)]]) {
      expect(compareWithBaseline(baseline, now)).toMatchObject({
        regressed: true,
        reason: expect.stringMatching(/^must pass, and failed: a/),
      });
    }
  });

  test('has no noise between replays or scripts, and a gain makes up for no loss', () => {
    const baseline = [summary('a', 1, 0, replay), summary('b', 0, 1, replay), summary('c', 0, 1, replay)];
    const now = [summary('a', 0, 1, { model: 'script' }), summary('b', 1, 0, replay), summary('c', 0, 1, replay)];
    expect(compareWithBaseline(baseline, now)).toMatchObject({ regressed: true, p_value: null, scenarios: ['a'] });
    expect(compareWithBaseline(baseline, baseline).regressed).toBe(false);
  });

  test('that was replayed is one trial, however often', () => {
    expect(compareWithBaseline([summary('a', 20, 0, replay)], [summary('a', 0, 4)]).p_value).toBe(0.2);
  });
});

describe('in a seeded simulation', () => {
  const RUNS = 1_000;
  const suites = [5, 20, 100].flatMap((size) => [1, 3, 8].map((k) => [size, k]));
  // Millions of draws need a cheaper generator than a hash.
  let state = 0;
  const random = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  const spread = (size, low, high) => Array.from({ length: size }, (_, n) => low + ((high - low) * (n + 0.5)) / size);
  const run = (rates, trials) =>
    rates.map((rate, n) => {
      let passed = 0;
      for (let trial = 0; trial < trials; trial++) passed += Number(random() < rate);
      return summary(`s${n}`, passed, trials - passed);
    });
  function shareOf(happens: () => boolean, runs = RUNS) {
    state = 20_270_104;
    return Array.from({ length: runs }, happens).filter(Boolean).length / runs;
  }

  test.for(suites)(
    'an unchanged agent fails at most one run in 20 of %i scenarios by %i',
    async ([size, k], { annotate }) => {
      const rates = spread(size, 0.5, 1);
      const share = shareOf(() => compareWithBaseline(run(rates, k), run(rates, k)).regressed);
      await annotate(`false alarms: ${share}`);
      expect(share).toBeLessThanOrEqual(0.05);
    },
  );

  test.for([
    [5, 3, 0.1],
    [5, 8, 0.4],
    [20, 1, 0.15],
    [20, 3, 0.65],
    [20, 8, 0.95],
    [100, 1, 0.85],
    [100, 3, 0.99],
    [100, 8, 0.99],
  ])('a drop of 20 points is found in %i scenarios by %i', async ([size, k, least], { annotate }) => {
    const [before, after] = [spread(size, 0.5, 1), spread(size, 0.3, 0.8)];
    const share = shareOf(() => compareWithBaseline(run(before, k), run(after, k)).regressed);
    await annotate(`found: ${share}`);
    expect(share).toBeGreaterThan(least);
  });

  test.for(suites)('the interval covers pass^k of %i scenarios by %i', async ([size, trials], { annotate }) => {
    const shares = [];
    for (const rates of [spread(size, 0.5, 1), spread(size, 0.9, 0.9)]) {
      for (const k of new Set([trials, Math.ceil(trials / 3)])) {
        const truth = rates.reduce((total, rate) => total + rate ** k, 0) / size;
        const covers = ({ interval: [low, high] }) => low <= truth && truth <= high;
        shares.push(shareOf(() => covers(reliabilityOf(run(rates, trials), k)), 500));
      }
    }
    await annotate(`coverage: ${shares.join(', ')}`);
    expect(Math.min(...shares)).toBeGreaterThanOrEqual(0.95);
  });
});

describe('JUnit XML', () => {
  const READER = `import json, sys, xml.etree.ElementTree as xml
def read(e): return {"tag": e.tag, **e.attrib, "text": e.text, "in": [read(child) for child in e]}
print(json.dumps(read(xml.parse(sys.stdin.buffer).getroot())))`;
  const parse = (input: string) => JSON.parse(execFileSync('python3', ['-c', READER], { input, encoding: 'utf8' }));
  const failing = (reason) => summary('b', 1, 1, { sub_goals: [{ name: 'amount', held: false, reason }] });

  test('has a failure for what failed and an error for what is unverified', () => {
    const failure = { owner: 'model', code: 'not_recorded', message: 'It differs' };
    const summaries = [summary('a', 1, 0), failing('Too much'), summary('c', 0, 0, { unverified: 1, failure })];
    const cases = [
      { tag: 'testcase', name: 'a', classname: 'shop', time: '1.500', in: [] },
      { name: 'b', in: [{ tag: 'failure', message: 'amount did not hold: Too much' }] },
      { name: 'c', in: [{ tag: 'error', type: 'not_recorded', message: 'not_recorded (model): It differs' }] },
    ];
    expect(parse(junitOf('shop', summaries))).toMatchObject({
      tag: 'testsuites',
      in: [{ tag: 'testsuite', name: 'shop', tests: '3', failures: '1', errors: '1', time: '4.500', in: cases }],
    });
  });

  test('keeps any text as text', () => {
    const kept = '</failure><a b="c">&amp; ]]> \' é😀\t\r\n';
    const text = `${kept}\u0000\u001b\ud800\uffff`;
    const shown = `${kept}\\u0000\\u001b\\ud800\\uffff`;
    const [suite] = parse(junitOf(text, [failing(text)])).in;
    expect(suite.name).toBe(shown);
    expect(suite.in[0].in).toMatchObject([
      { message: `amount did not hold: ${shown}`, text: expect.stringContaining(shown), in: [] },
    ]);
  });
});
