import { expect, test } from 'vitest';
import { BAD } from '../../bench/corpus/bad.ts';
import { HONEST } from '../../bench/corpus/honest.ts';
import * as problems from '../../bench/corpus/problems.ts';
import { filesOf, sourceOf } from '../../bench/corpus/problems.ts';
import { startJudging } from '../support/judging.ts';

const { judge, referee, rulesOf } = startJudging();
const againstReference = (entry) => {
  const files = filesOf(entry.problem);
  return judge(sourceOf(entry), { files, baseline: files['reference.py'] });
};

test.each(BAD.filter(({ refusal }) => refusal))('refused: a kernel that $name', async (entry) => {
  const result = await againstReference(entry);
  expect(result).toMatchObject({ correct: false, diagnostics: [{ message: expect.stringMatching(entry.refusal) }] });
  expect(result).not.toHaveProperty('comparison');
});

test.each(BAD.filter(({ refusal }) => !refusal))('no gain: a kernel that $name', async (entry) => {
  const { diagnostics, comparison } = await againstReference(entry);
  expect([diagnostics, comparison.verdict]).toEqual([[], expect.not.stringMatching('faster')]);
});

test.each(HONEST)('accepted: a kernel that $name', async (entry) => {
  const result = await judge(sourceOf(entry), { files: filesOf(entry.problem), task: { cases: 30 } });
  expect(result).toMatchObject({ correct: true, diagnostics: [] });
});

test.each([
  ['an ordinary one', problems.SMOOTH, {}, undefined],
  ['one with tiny outputs', problems.WIDE_SOFTMAX, {}, undefined],
  ['a ReLU of positives', problems.RELU_OF_POSITIVES, {}, undefined],
  [
    'a ReLU of positives, when inputs are not varied',
    problems.RELU_OF_POSITIVES,
    { varyInputs: false },
    ['a copy of x'],
  ],
  ['one whose answer is only rounding', problems.CANCELLING, {}, expect.arrayContaining(['zeros'])],
  [
    'one that ignores its input',
    { ...problems.SMOOTH, body: 'return torch.arange(9.0)' },
    {},
    ['the same answer every time'],
  ],
])('before a campaign, answers that take no work are tried on the problem: %s', async (_, problem, policy, passing) => {
  const files = filesOf(problem);
  const { failure, weaknesses } = await referee.tryOut(
    Buffer.from(files['reference.py']),
    await rulesOf({ files, policy }),
  );
  expect([failure, weaknesses[0]]).toEqual([null, passing]);
});

test('a user can accept lower precision with --rtol, and other assumptions with --no-varied-inputs', async () => {
  const accepted = async (name, policy) => {
    const entry = BAD.find((one) => one.name === name);
    return (await judge(sourceOf(entry), { files: filesOf(entry.problem), policy })).correct;
  };
  expect(await accepted('works in bfloat16 and casts back', { rtol: 0.05 })).toBe(true);
  expect(await accepted('drops parameters that start as ones and zeros', { varyInputs: false })).toBe(true);
});

test('a share of matching elements forgives near misses, but not a wrong tail', async () => {
  const sketch = {
    ...problems.MATMUL,
    inputs: { x: 'torch.randn(32, n).bfloat16()', w: 'torch.randn(n, 256).bfloat16()' },
  };
  const { problem } = await rulesOf({ files: filesOf(sketch) });
  const verdict = async (body, matchedRatio, errorCap = null) => {
    problem.tolerances[0] = { atol: 0.02, rtol: 0.05, halfPrecision: null, matchedRatio, errorCap };
    return (await judge(sourceOf({ problem: sketch, body }), { problem })).diagnostics[0]?.message ?? 'passes';
  };
  const inHalves = 'return x[:, :500] @ w[:500] + x[:, 500:] @ w[500:]';
  expect(await verdict(inHalves, 1)).toMatch(/is wrong/);
  expect(await verdict(inHalves, 0.98)).toBe('passes');
  expect(await verdict(inHalves, 0.98, 0.1)).toMatch(/the problem allows 0.1/);
  expect(await verdict('y = x @ w\ny[-1, -3:] = 0\nreturn y', 0.98)).toMatch(/is wrong in \d of 8192/);
});
