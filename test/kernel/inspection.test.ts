import { describe, expect, test } from 'vitest';
import { sizeOf } from '../../src/kernel/inspection/bounds.ts';
import { InputError } from '../../src/system/errors.ts';
import { example, rmsKernel, startInspecting } from '../support/inspecting.ts';

const { look, dev, job } = await startInspecting();

const NATIVE = example('rms_norm/initial_kernel');
const REFERENCE = example('rms_norm/reference');

const native = (source: string, body: string) =>
  rmsKernel(body, `import assay_native\nf = assay_native.function(${JSON.stringify(source)}, "f")`);

describe('profile', () => {
  test('tells operators, native functions and Python apart', async () => {
    const body = 'f(6000)\nf(6000)\ntime.sleep(0.002)\nreturn x + 1';
    const source = `import time\n${native('#include <unistd.h>\nvoid f(long us) { usleep(us); }', body)}`;
    const result = await look('profile', source, { level: 'survey' });
    const byName = Object.fromEntries(result.kernels.map((entry) => [entry.name, entry]));
    expect(Object.keys(byName).sort()).toEqual(['Python', 'assay_native::f', 'aten::add']);
    expect(byName['assay_native::f'].launches).toBe(2);
    expect(byName['assay_native::f'].duration_us).toBeGreaterThan(12_000);
    expect(byName.Python.duration_us).toBeGreaterThan(1_000);
    expect(result.kernels.reduce((sum, { share_pct }) => sum + share_pct, 0)).toBeCloseTo(100, 1);
    expect(result).toMatchObject({ ok: true, profiler: 'torch', dominant_kernel: 'assay_native::f' });
    expect(result.utilisation).toBeUndefined();
  });

  test("counts the reference's work, and sets it against the measured peak", async () => {
    const reference = rmsKernel('return self.layer(x.float())').replace(
      'super().__init__()',
      'super().__init__()\n        self.layer = torch.nn.Linear(4096, 8, bias=False)',
    );
    const problem = { ...job.problem, files: { ...job.problem.files, 'reference.py': reference } };
    const { utilisation, total_duration_us } = await look('profile', NATIVE, {}, { problem });
    const bytes = 2 * (16 * 4096 + 4096) + 4 * (4096 * 8 + 16 * 8);
    expect(utilisation).toMatchObject({ source: 'counted', bytes, flops: 2 * 16 * 4096 * 8 });
    expect(((utilisation.bandwidth.achieved_per_second / 1e6) * total_duration_us) / bytes).toBeCloseTo(1, 3);
    expect(utilisation.compute.peak_per_second).toBeGreaterThan(1e8);
  });

  test("prefers the problem's roofline, and says how many entries it left out", async () => {
    const problem = { ...job.problem, rooflines: { decode: { bytes: 123, flops: { bf16: 456 }, bestMsByDevice: {} } } };
    const result = await look('profile', REFERENCE, { topKernels: 2 }, { problem });
    expect(result).toMatchObject({ kernel_count: 6, kernels_omitted: 4 });
    expect(result.utilisation).toMatchObject({ source: 'roofline', bytes: 123, flops: 456 });
  });
});

describe('check', () => {
  test('lists the native code that ran', async () => {
    expect(await look('check', NATIVE)).toMatchObject({
      ok: true,
      ran: true,
      kernels: [{ name: 'rms_norm', language: 'native' }],
    });
  });

  test.each([
    ['a syntax error', 'def broken(:', /SyntaxError[\s\S]*kernel\.py:1/],
    ["the compiler's words", native('\nvoid f() { return nothing; }', 'return x'), /<stdin>:2:.*nothing/],
    ['an exception', rmsKernel('return x @ x'), /shapes cannot be multiplied[\s\S]*kernel\.py:8/],
    ['a crash', native('void f(volatile int *p) { *p = 1; }', 'f(None)'), /Segmentation fault/],
  ])('reports %s', async (_, source, message) => {
    expect(await look('check', source)).toMatchObject({ ok: false, message: expect.stringMatching(message) });
  });

  test('does not pass on an answer that the kernel has tampered with', async () => {
    const preamble = 'import assay_driver.inspection as i\ni.machine_code = lambda *_, **__: {"pieces": 7}';
    const result = await look('check', rmsKernel('return x', preamble));
    expect(result).toMatchObject({ ok: false, message: expect.stringContaining('malformed answer') });
  });

  test('memcheck passes the example', async () => {
    const result = await look('check', NATIVE, { sanitize: 'memcheck', shape: 'ragged' });
    expect(result).toMatchObject({ ok: true, sanitizer: { error_count: 0 } });
  });

  test.each([
    ['x[n] = 1;', 'torch.empty_like(x)', 'heap-buffer-overflow, WRITE of size 2'],
    ['x[0] = x[-1];', 'x', 'heap-buffer-overflow, READ of size 2'],
    ['x[0] = (int)n * (int)n / 3;', 'x', 'signed integer overflow'],
  ])('memcheck finds %s', async (statement, tensor, kind) => {
    const source = native(`void f(short *x, long n) {\n${statement}\n}`, `f(${tensor}, x.numel())\nreturn x`);
    const { ok, message, sanitizer } = await look('check', source, { sanitize: 'memcheck' });
    expect([ok, sanitizer.error_count]).toEqual([false, 1]);
    expect(message).toContain(kind);
    expect(sanitizer.errors[0].where).toContain('<stdin>:2');
  });

  test('memcheck does not pass a kernel in which it had nothing to check', async () => {
    await expect(look('check', REFERENCE, { sanitize: 'memcheck' })).rejects.toThrow('nothing to sanitize');
  });
});

describe('disassemble', () => {
  test("gives a kernel's own functions", async () => {
    const { format, kernels } = await look('disassemble', NATIVE);
    expect([format, kernels.length, kernels[0].truncated]).toEqual(['asm', 1, false]);
    expect(kernels[0].text).toMatch(/<rms_norm>:\n[\s\S]*sqrt/);
    expect(kernels[0].text).not.toContain('frame_dummy');
  });

  test("gives torch.compile's loop without its binding", { timeout: 180_000 }, async () => {
    const source = rmsKernel('return root(x)', 'root = torch.compile(lambda x: x.float().sqrt())');
    const { kernels } = await look('disassemble', source, {}, { policy: { ...job.policy, timeoutSeconds: 170 } });
    expect(kernels).toMatchObject([{ language: 'inductor', text: expect.stringMatching(/<kernel>:\n[\s\S]*sqrt/) }]);
    expect(kernels[0].text).not.toContain('PyInit');
  });

  test('cuts a long listing, and says so', async () => {
    const result = await look('disassemble', native('void f() { asm(".rept 200000\\nnop\\n.endr"); }', 'f()'));
    expect(result.kernels[0].truncated).toBe(true);
    expect(sizeOf(result)).toBeGreaterThan(200 * 1024);
    expect(sizeOf(result)).toBeLessThan(256 * 1024);
  });
});

test.each([
  ['profile', { profiler: 'ncu' }, 'ncu cannot profile'],
  ['profile', { counters: ['dram__bytes_read.sum'] }, 'hardware counters need a GPU'],
  ['profile', { kernelName: 'a', kernelRegex: 'b' }, 'not both'],
  ['profile', { kernelName: 'absent' }, 'aten::mean'],
  ['check', { shape: 'absent' }, 'there is no shape'],
  ['check', { sanitize: 'racecheck' }, 'needs an NVIDIA GPU'],
  ['check', { sanitize: 'memcheck', arch: 'sm_90' }, 'leave the arch out'],
  ['disassemble', { format: 'sass' }, 'needs an arch such as sm_90'],
  ['disassemble', {}, 'nothing to disassemble'],
])('%s refuses %j', async (operation, options, message) => {
  const error = await look(operation, REFERENCE, options).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(message);
});

describe('dev', () => {
  test('takes files and variables there, and brings files back as bytes', async () => {
    const script = 'cat in/a.bin in/a.bin > twice.bin; echo "$WORD" "$1"; echo oops >&2';
    const result = await dev(['sh', '-c', script, 'sh', '$(id) *'], {
      files: { 'in/a.bin': Buffer.from([0, 255]) },
      environment: { WORD: 'hello' },
      sync: ['twice.bin', 'absent.txt'],
    });
    expect(result).toMatchObject({ ok: true, stdout: 'hello $(id) *\n', stderr: 'oops\n', missing: ['absent.txt'] });
    expect([...(await job.kernels.readKernel(result.synced['twice.bin']))]).toEqual([0, 255, 0, 255]);
  });

  test('a failure, a hang and a flood are results', async () => {
    expect(await dev(['sh', '-c', 'exit 3'])).toMatchObject({ ok: false, exit_code: 3 });
    expect(await dev(['no-such-program'])).toMatchObject({ ok: false, stderr: expect.stringContaining('no-such') });
    expect(await dev(['sleep', '60'], { seconds: 1 })).toMatchObject({ ok: false, timed_out: true });
    const flood = await dev(['sh', '-c', 'head -c 3000000 /dev/zero; head -c 3000000 /dev/zero >&2; echo end']);
    expect(flood).toMatchObject({ ok: true, truncated: true, stdout: expect.stringMatching(/end\n$/) });
    expect(sizeOf(flood)).toBeLessThan(256 * 1024);
  });
});
