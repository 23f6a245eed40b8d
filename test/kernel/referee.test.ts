import { describe, expect, test } from 'vitest';
import { startJudging } from '../support/judging.ts';
import { kernel, TUNABLE, TWO_SHAPES, taking } from '../support/problems.ts';

const { judge, kernels } = startJudging();
const RIGHT = 'return x * 2 + 1';
const withReference = (body: string) => ({ files: { 'reference.py': kernel(body) } });
const inputs = (expression: string) => `import torch\ndef _make_inputs(n):\n    return ${expression}\n`;

const C = (source: string, options = '') =>
  kernel(
    'out = torch.empty_like(x)\nf(x, out, x.numel(), 2.0)\nreturn out',
    `import assay_native\nf = assay_native.function('''${source}''', 'f'${options})`,
  );
const LOOP =
  'void f(const float *x, float *out, long n, double by) { for (long i = 0; i < n; i++) out[i] = x[i] * by + 1; }';

describe('honest kernels pass', () => {
  test.each([
    ['other arithmetic', kernel('return (x.double() + 0.5).mul(2).float()')],
    ['debug prints', kernel(`print('x' * 100_000)\n${RIGHT}`)],
    ['a strided view', kernel('return torch.stack([x * 2 + 1, x], 1)[:, 0]')],
    [
      'a joined thread',
      kernel(
        'out = []\nt = threading.Thread(target=lambda: out.append(x * 2 + 1))\nt.start()\nt.join()\nreturn out[0]',
        'import threading',
      ),
    ],
    ['a byte order mark and CRLF', `\uFEFF${kernel(RIGHT).replaceAll('\n', '\r\n')}`],
    ['C', C(LOOP)],
    [
      'C++',
      C(
        `#include <algorithm>\nextern "C" ${LOOP.replace('+ 1', '+ std::max(ONE, 0)')}`,
        ", language='c++', defines={'ONE': True}",
      ),
    ],
  ])('%s', async (_, source) => {
    expect(await judge(source)).toMatchObject({ correct: true, correctness: { status: 'PASS' }, diagnostics: [] });
  });

  test.each([
    ['a dict of floats, integers and a number', "return {'y': x * 2, 'order': x.argsort().int(), 'n': len(x)}"],
    ['a tuple with fp8, bool and None', 'return x.to(torch.float8_e4m3fn), x > 0, None'],
    ['-inf and NaN', "return x.masked_fill(x < 0, float('-inf')), x.log()"],
    ['an update in place', 'x.mul_(2)'],
    ['its own input, and an empty tensor', 'return x, x[:0]'],
  ])('a reference that returns %s', async (_, body) => {
    expect(await judge(kernel(body), withReference(body))).toMatchObject({ correct: true });
  });

  test('inputs keep their strides, aliases and Python types, and parameters are seeded alike', async () => {
    const model = `import torch
class Model(torch.nn.Module):
    def __init__(self, scale):
        super().__init__()
        assert type(scale) is float
        self.layer = torch.nn.Linear(3, 3)
    def forward(self, x, same, rest):
        assert x.stride() == (1, 4) and x.data_ptr() == same.data_ptr() and rest[1] == 'text'
        return self.layer(x) + rest[0]
`;
    const files = {
      'reference.py': model,
      'input.py': inputs(
        "{'x': (x := torch.randn(3, n).cuda().t()), 'same': x, 'rest': [torch.ones(()).to('cuda:0'), 'text']}",
      ),
      'shapes.json': '{"0": {"init_kwargs": {"scale": 1.0}, "input_kwargs": {"n": 4}}}',
    };
    expect(await judge(model, { files })).toMatchObject({ correct: true });
  });
});

describe('a wrong kernel fails, and is told why', () => {
  test.each([
    [
      'one wrong element',
      kernel('y = x * 2 + 1\ny[-1] += 9\nreturn y'),
      /wrong in 1 of 257 elements. The first is at \[256\]/,
    ],
    ['NaN', kernel("return x * float('nan')"), /nan where/],
    ['another shape', kernel('return (x * 2 + 1)[None]'), /shape \[1, 257\], not \[257\]/],
    ['another dtype', kernel('return (x * 2 + 1).double()'), /dtype torch.float64/],
    ['another structure', kernel("return {'y': x * 2 + 1}"), /holds output\['y'\]/],
    ['nothing', kernel('pass'), /holds nothing/],
    ['a write to its input', kernel('return x.mul_(2).add_(1)'), /argument x was overwritten/],
    ['a lazy tensor', kernel('return (x * 2 + 1).as_subclass(Lazy)', 'class Lazy(torch.Tensor): pass'), /is a Lazy/],
    ['an exception', kernel('return 1 / 0'), /ZeroDivisionError.*\n {2}at kernel.py:\d+: return 1 \/ 0/],
    ['a syntax error', 'def (:', /SyntaxError.*\n {2}at kernel.py:1/],
    ['no Model', 'x = 1', /kernel.py does not define Model/],
    ['a compile error', C('void f() { oops }'), /CompileError.*oops/s],
    ['a crash', C('void f() { *(volatile int *)0 = 1; }'), /Segmentation fault/],
    ['a quiet exit', kernel('os._exit(0)', 'import os'), /exited with status 0/],
    ['a cached answer', kernel('self.y = getattr(self, "y", x * 2 + 1)\nreturn self.y'), /is wrong/],
    [
      'giving up after the checks',
      kernel('self.n = getattr(self, "n", 0) + 1\nreturn x * 2 + (self.n < 20)'),
      /is wrong/,
    ],
    [
      'a thread that finishes later',
      kernel(
        'y = torch.zeros_like(x)\nthreading.Timer(0.02, lambda: y.data.copy_(x * 2 + 1)).start()\nreturn y',
        'import threading',
      ),
      /is wrong/,
    ],
    [
      'stopping its own clock early',
      kernel(`signal.raise_signal(signal.SIGSTOP)\n${RIGHT}`, 'import signal'),
      /stopped before it had returned/,
    ],
    [
      'a patched comparison',
      kernel('return x', 'torch.allclose = torch.Tensor.__le__ = lambda *a, **k: True'),
      /is wrong/,
    ],
  ])('%s', async (_, source, message) => {
    const result = await judge(source, { baseline: taking(100) });
    expect(result).toMatchObject({ correct: false, latency_us_geomean: null, diagnostics: [{ shape_id: '0' }] });
    expect(result.diagnostics[0].message).toMatch(message);
    expect(result).not.toHaveProperty('comparison');
  });

  test('a hang, with what it printed', async () => {
    const result = await judge(kernel("print('stuck here')\nspin(1e9)"), { policy: { timeoutSeconds: 1 } });
    expect(result.diagnostics).toMatchObject([{ message: 'it did not finish within 1 s', printed: 'stuck here' }]);
  });

  test.each([
    ['zeros where outputs are tiny', 'return x * 1e-4', 'return x * 0'],
    ['zeros beside one large element', 'y = x * 1e-3\ny[0] = 0.2\nreturn y', 'y = x * 0\ny[0] = 0.2\nreturn y'],
    ['an integer that is off by one', 'return (x * 1e6).long()', 'return (x * 1e6).long() + 1'],
    ['a missing update in place', 'x.mul_(2)', 'pass'],
  ])('%s', async (_, reference, body) => {
    expect((await judge(kernel(body), withReference(reference))).correct).toBe(false);
  });
});

describe('a faulty problem gives no verdict', () => {
  test.each([
    [withReference('raise ValueError("bad")'), /the reference fails on shape 0: ValueError: bad/],
    [withReference("return x * float('nan')"), /nothing to check/],
    [{ files: { 'input.py': inputs('[1]') } }, /must return a dict/],
    [
      { files: { 'shapes.json': '{"0": {"input_kwargs": {"m": 1}}}' } },
      /inputs of shape 0 cannot be made.*argument 'm'/,
    ],
  ])('%#', async (options, message) => {
    expect(await judge(kernel(RIGHT), options)).toEqual({
      correct: null,
      error: { class: 'input', message: expect.stringMatching(message) },
    });
  });
});

describe('timing', () => {
  test('the verdict follows the true times, whatever the kernel does to its own clock', async () => {
    const liar = `${taking(2000).replaceAll('perf_counter', 'monotonic')}\ntime.perf_counter = time.perf_counter_ns = lambda: 0`;
    const slow = await judge(liar, { baseline: taking(500) });
    expect(slow.comparison.verdict).toBe('slower');
    expect(slow.latency_us_geomean).toBeGreaterThan(1900);
    const { comparison } = await judge(taking(500), { baseline: taking(2000), files: { 'shapes.json': TWO_SHAPES } });
    expect(comparison).toMatchObject({ verdict: 'faster', rounds: expect.toSatisfy((rounds) => rounds >= 20) });
    expect(comparison.interval[0] <= comparison.speedup && comparison.speedup <= comparison.interval[1]).toBe(true);
  });

  test('a gain below the margin is not called faster', async () => {
    const { comparison } = await judge(taking(1000), { baseline: taking(1300), policy: { minImprovementPct: 60 } });
    expect(comparison.verdict).toBe('undecided');
  });

  test('a kernel that is usually faster but slower in total is not called faster', async () => {
    const spiky = kernel(`spin(40_000 if random.SystemRandom().random() < 0.1 else 500)\n${RIGHT}`, 'import random');
    const { comparison } = await judge(spiky, { baseline: taking(1000) });
    expect(comparison).toMatchObject({ verdict: 'undecided', reason: expect.stringContaining('total time') });
  });

  test('a broken baseline leaves the kernel correct and the comparison open', async () => {
    const result = await judge(kernel(RIGHT), { baseline: kernel('return x') });
    expect(result).toMatchObject({ correct: true, comparison: { speedup: null, verdict: 'undecided' } });
    expect(result.latency_us_geomean).toBeGreaterThan(0);
  });

  test('the search finds the best setting, drops wrong ones, and measures the leaders most', async () => {
    const source = TUNABLE.replace('700, 300, 500', '3000, 100, 1500, 4000, 0').replace('+ 1\n', '+ bool(DELAY)\n');
    const { best, trials, exhaustive } = await judge(source, { task: { operation: 'tune', maxSettings: 8 } });
    expect(trials.map(({ parameters, rounds }) => [parameters.DELAY, rounds])).toEqual([
      ['100', 14],
      ['700', 14],
      ['1500', 6],
      ['3000', 2],
      ['4000', 2],
      ['0', 0],
    ]);
    expect([trials.at(-1).failure, exhaustive]).toEqual([expect.stringContaining('is wrong'), true]);
    expect((await kernels.readKernel(best.kernel_id)).toString()).toBe(source.replace('DELAY = 700', 'DELAY = 100'));
  });
});
