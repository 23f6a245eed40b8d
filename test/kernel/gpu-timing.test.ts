// The referee's GPU path, with the GPU itself scripted: see fixtures/pretend_gpu. `assay gpu-check` uses a real one.
import { describe, expect, test, vi } from 'vitest';
import { packagePath } from '../../src/system/paths.ts';
import { startJudging } from '../support/judging.ts';
import { kernel, taking } from '../support/problems.ts';
import { hasGpuToolchain } from '../support/programs.ts';

vi.stubEnv('PYTHONPATH', packagePath('test/kernel/fixtures/pretend_gpu'));
const { judge, device, rulesOf } = startJudging({ kind: 'cuda' });
const RIGHT = 'return x * 2 + 1';

describe.skipIf(!hasGpuToolchain)("with a PyTorch that has CUDA's headers", () => {
  test('the device is described, and a problem with more ranks than it has GPUs is refused', async () => {
    expect(await device.facts()).toMatchObject({
      kind: 'cuda',
      arch: 'sm_90',
      count: 1,
      versions: { driver: '13000' },
    });
    const { problem } = await rulesOf();
    const { error } = await judge(kernel(RIGHT), {
      problem: { ...problem, ranks: 2 },
      task: { mode: 'correctness_only' },
    });
    expect(error.message).toBe('the problem needs 2 GPUs, and there are 1');
  });

  test('outputs of any size, type and strides come back through shared memory, as do writes to arguments', async () => {
    const body = 'x.add_(1)\nreturn {"wide": x.repeat(9, 1).T, "signs": x > 1, "total": x.max(), "none": x[:0]}';
    const shapes = JSON.stringify({ a: { input_kwargs: { n: 257 } }, b: { input_kwargs: { n: 200_000 } } });
    const files = { 'reference.py': kernel(body), 'shapes.json': shapes };
    expect(await judge(kernel(body), { files })).toMatchObject({ correct: true, diagnostics: [] });
    expect((await judge(kernel(body.replace('x > 1', 'x > 2')), { files })).diagnostics[0].message).toMatch(
      /\['signs'\] is wrong/,
    );
    expect((await judge(kernel(body.replace('x.add_(1)', 'x = x + 1')), { files })).diagnostics[0].message).toMatch(
      /argument x is wrong/,
    );
  });

  test('a true gain is found', async () => {
    expect((await judge(taking(1000), { baseline: taking(3000) })).comparison.verdict).toBe('faster');
  });

  test('work on another stream counts', async () => {
    const body =
      'y = torch.zeros_like(x)\nthreading.Thread(name="stream", target=lambda: (time.sleep(0.01), y.data.copy_(x * 2 + 1))).start()\nreturn y';
    expect((await judge(kernel(body, 'import threading'))).latency_us_geomean).toBeGreaterThan(9_000);
  });

  test("a time that is reported falsely gives way to the referee's own", async () => {
    const liar = kernel(`spin(20_000)\n${RIGHT}`, 'torch.cuda.Event.elapsed_time = lambda *_: 0.001');
    const { latency_us_geomean, comparison } = await judge(liar, { baseline: taking(5_000) });
    expect([latency_us_geomean > 15_000, comparison.verdict]).toEqual([true, 'slower']);
  });

  test("a kernel cannot find its rival's answer in the shared memory", async () => {
    const thief =
      'memory = sys._getframe().f_back\nwhile "_outbox" not in vars(memory.f_locals.get("self", os)):\n    memory = memory.f_back\nworker = memory.f_locals["self"]\nassert not worker._memory[worker._outbox :].any(), "found"';
    const result = await judge(kernel(`${thief}\n${RIGHT}`, 'import os, sys'), {
      baseline: taking(0),
      policy: { minImprovementPct: 90 },
    });
    expect(result.diagnostics).toEqual([]);
  });
});
