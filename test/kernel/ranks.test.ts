import { expect, test } from 'vitest';
import { startJudging } from '../support/judging.ts';
import { kernel } from '../support/problems.ts';

const { judge, rulesOf } = startJudging();
const together = (body: string) => kernel(body, 'import torch.distributed as dist');
const ALL_REDUCE = 'y = x.clone()\ndist.all_reduce(y)\nreturn y';

async function onRanks(ranks: number, body: string) {
  const { problem } = await rulesOf({ files: { 'reference.py': together(ALL_REDUCE) } });
  return judge(together(body), { problem: { ...problem, ranks }, policy: { timeoutSeconds: 20 } });
}

test('ranks make each call together, each with inputs of its own', async () => {
  const gathered = 'all = [torch.empty_like(x) for _ in range(3)]\ndist.all_gather(all, x)\nreturn sum(all)';
  expect(await onRanks(3, gathered)).toMatchObject({ correct: true });
  expect((await onRanks(3, 'return x * 3')).diagnostics[0].message).toMatch(/^rank 0's output is wrong/);
});

test('every rank is checked', async () => {
  const { diagnostics } = await onRanks(2, ALL_REDUCE.replace('return y', 'return y + dist.get_rank()'));
  expect(diagnostics[0].message).toMatch(/^rank 1's output is wrong/);
});

test('the slowest rank sets the time', async () => {
  const { latency_us_geomean } = await onRanks(
    2,
    ALL_REDUCE.replace('return y', 'spin(30_000 * dist.get_rank())\nreturn y'),
  );
  expect(latency_us_geomean).toBeGreaterThan(29_000);
});

test('a rank that fails is named, though the others wait for it', async () => {
  const { diagnostics } = await onRanks(2, `assert dist.get_rank() == 0, 'oops'\n${ALL_REDUCE}`);
  expect(diagnostics[0].message).toMatch(/rank 1: AssertionError: oops/);
});
