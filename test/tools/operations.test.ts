import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { frontierOf } from '../../src/kernel/frontier.ts';
import { disclose } from '../../src/tools/disclosure.ts';
import { startJudging } from '../support/judging.ts';
import { kernel, PROBLEM, taking } from '../support/problems.ts';
import { openSession } from '../support/session.ts';

const judging = startJudging();
const session = (options = {}) => openSession(judging, options);

/** Right in its first calls in each process, and then wrong. */
const tiring = (calls: number) => kernel(`CALLS.append(1)\nreturn x * 2 + (len(CALLS) <= ${calls})`, 'CALLS = []');

test('run checks as many cases and times as many calls as it is asked to, and keeps its label', async () => {
  const { call, write } = await session({ policy: { varyInputs: false } });
  const timed = await call('--kind run --timed-runs 150 --shape-id a --version first');
  expect(timed).toMatchObject({ exitCode: 0, version: 'first', result: { input_scope: 'custom' } });
  expect(timed.result.performance_by_shape.a.calls).toBeGreaterThanOrEqual(150);
  expect((await call('--kind kernel-records')).records).toMatchObject([{ version: 'first', correct: true }]);

  write({ 'kernel.py': tiring(4) });
  const correct = async (flags: string) =>
    (await call(`--kind run --mode correctness_only --shape-id a${flags}`)).result.correct;
  expect([await correct(''), await correct(' --multi-seed 3'), await correct(' --multi-seed 4')]).toEqual([
    true,
    true,
    false,
  ]);
});

test("run takes an Agent's own inputs and shapes, and that is no evidence for a candidate", async () => {
  const { call, write, cite } = await session();
  write({
    'kernel.py': kernel('return x.clamp(max=500) * 2 + 1'),
    'scratch/input.py': PROBLEM['input.py'].replace('torch.randn', '1000 * torch.randn'),
    'scratch/shapes.json': JSON.stringify({ mine: { input_kwargs: { n: 7 } }, other: { input_kwargs: { n: 9 } } }),
  });
  const shaped = await call('--kind run --shapes-path scratch/shapes.json --shape-id mine');
  expect([shaped.exitCode, Object.keys(shaped.result.latency_us_by_shape)]).toEqual([0, ['mine']]);
  expect((await cite(shaped.gateway_record_id)).issues).toMatchObject([{ code: 'not_all_shapes' }]);
  expect(await call('--kind run --input-path scratch/input.py')).toMatchObject({
    exitCode: 1,
    result: { correct: false, input_scope: 'custom' },
  });
});

test('a comparison plays the rounds that are asked for, and a wrong baseline exits 1', async () => {
  const { call, write } = await session();
  write({ 'scratch/fast.py': taking(100), 'scratch/wrong.py': kernel('return x') });
  const { result } = await call('--kind run --baseline-path scratch/fast.py --comparison-repeats 16');
  expect([result.comparison.verdict, result.comparison.rounds >= 16]).toEqual(['slower', true]);
  expect(await call('--kind run --baseline-path scratch/wrong.py')).toMatchObject({
    exitCode: 1,
    result: { comparison: { speedup: null, reason: expect.stringContaining('the baseline fails') } },
  });
});

test('measurement_repetitions goes to the timed runs that have no baseline', async () => {
  const { call, jobs } = await session({ repetitions: 3 });
  expect((await call('--kind run')).exitCode).toBe(0);
  expect(await jobs()).toMatchObject([{ data: { task: { repetitions: 3 } } }]);
  for (const flags of ['--mode correctness_only', '--baseline-path kernel.py']) {
    expect((await call(`--kind run --dry-run ${flags}`)).task).not.toHaveProperty('repetitions');
  }
});

test('a kernel can be profiled, checked and disassembled, and none of that reads as correct', async () => {
  const { call, write, jobs } = await session();
  const source = 'void twice(const float *x, float *y, long n) { for (long i = 0; i < n; i++) y[i] = 2 * x[i]; }';
  const native = `import assay_native\ntwice = assay_native.function(${JSON.stringify(source)}, "twice")`;
  write({ 'kernel.py': kernel('y = torch.empty_like(x)\ntwice(x, y, x.numel())\nreturn y', native) });
  expect(await call('--kind profile --profile-shape-id b --profile-level survey --top-kernels 1')).toMatchObject({
    exitCode: 0,
    operation: 'profile',
    result: { ok: true, shape_id: 'b', level: 'survey', kernels: [{}] },
  });
  expect((await call('--kind check')).result).toMatchObject({ ok: true, shape_id: 'a', kernels: [{ name: 'twice' }] });
  expect((await call('--kind disassemble --format asm')).result.kernels[0].text).toContain('ret');
  expect((await call('--kind kernel-records')).records).toMatchObject(Array(3).fill({ correct: null, ok: true }));
  expect(await call('--kind profile --profiler ncu')).toMatchObject({ exitCode: 2, status: 'failed' });

  write({ 'kernel.py': kernel('return y') });
  expect(await call('--kind check')).toMatchObject({
    exitCode: 1,
    result: { ok: false, message: expect.stringContaining('NameError') },
  });
  expect((await call('--kind kernel-records')).records).toMatchObject([{ correct: null, ok: false }]);
  expect((await jobs()).map(({ data }) => data.finding.outcome).sort()).toEqual([
    ...Array(4).fill('inspected'),
    'not_established',
  ]);
});

test('dev sends the files that are declared or named, and brings back those that are asked for', async () => {
  const { call, write, draft } = await session();
  const script = `import glob, os, sys
open("scratch/out.txt", "w").write(os.environ["PAIR"])
print(*sorted(glob.glob("*/*.py") + glob.glob("*.py")))
sys.exit(4)`;
  write({ 'scratch/try.py': script, 'scratch/other.py': '' });
  const line =
    '--kind dev --input problem --env PAIR=a=b --sync ./scratch/out.txt --sync scratch/none -- python3 scratch/try.py';
  const { exitCode, ...first } = await call(line);
  expect([exitCode, first.kernel_id, readFileSync(join(draft, 'scratch/out.txt'), 'utf8')]).toEqual([
    1,
    undefined,
    'a=b',
  ]);
  expect(first.result).toMatchObject({
    exit_code: 4,
    stdout: 'problem/input.py problem/reference.py scratch/try.py\n',
    missing: ['scratch/none'],
  });
  expect(await call(`--kind record-read --record-id ${first.gateway_record_id}`)).toEqual({ exitCode: 0, ...first });
  expect((await call(line)).result.exit_code).toBe(4);
  expect((await call('--kind dev --timeout 1 -- sleep 30')).result.timed_out).toBe(true);
});

test('env describes the device and makes no record', async () => {
  const { call, jobs } = await session();
  expect(await call('--kind env')).toEqual({
    exitCode: 0,
    operation: 'env',
    status: 'completed',
    result: expect.objectContaining({ kind: 'cpu', versions: (await judging.referee.facts()).versions }),
  });
  expect(await jobs()).toEqual([]);
});

test('the frontier has the fastest kernel on each shape, among passing full runs only', async () => {
  const { call, write } = await session();
  const run = (body: string, flags = '') => write({ 'kernel.py': kernel(body) }) && call(`--kind run${flags}`);
  const small = await run('spin(200 if len(x) < 500 else 900)\nreturn x * 2 + 1');
  const large = await run('spin(900 if len(x) < 500 else 200)\nreturn x * 2 + 1');
  await run('return x');
  await run('return x * 2 + 1', ' --shape-id a');
  const best = ({ kernel_id, gateway_record_id, result }, shape: string) => ({
    kernel_id,
    gateway_record_id,
    latency_us: result.latency_us_by_shape[shape],
  });
  expect(await call('--kind kernel-pareto-frontier')).toEqual({
    exitCode: 0,
    best_by_shape: { a: best(small, 'a'), b: best(large, 'b') },
    kernel_ids: [small.kernel_id, large.kernel_id].sort(),
    shape_count: 2,
    evaluation_count: 2,
  });
  const tied = ['b1', 'a2', 'a1'].map(([kernel_id, gateway_record_id]) => ({
    kernel_id,
    gateway_record_id,
    latency_us_by_shape: { s: 5 },
  }));
  expect(frontierOf(tied).best_by_shape.s).toEqual({ kernel_id: 'a', gateway_record_id: '1', latency_us: 5 });
});

test("no reply shows the Session's token or the campaign's folder, and a long message is cut", async () => {
  const { call, write, environment, folder } = await session();
  const token = environment().ASSAY_RUNTIME_TOKEN;
  // In two halves, since a request that holds it whole is refused.
  const halves = `${token.slice(0, 16)}""${token.slice(16)}`;
  write({ 'kernel.py': kernel(`raise ValueError("${halves} in ${folder}/.assay")`) });
  const failed = await call('--kind run');
  for (const { result } of [failed, await call(`--kind record-read --record-id ${failed.gateway_record_id}`)]) {
    expect(result.diagnostics[0].message).toContain('<private> in <private>/.assay');
  }
  expect((await call(['--kind', 'dev', '--', 'sh', '-c', `echo ${halves}`])).result.stdout).toBe('<private>\n');
  const refusal = await call(`--kind run --shape-id ${'x'.repeat(20_000)}`);
  expect([refusal.truncated, Buffer.byteLength(refusal.detail) <= 8192]).toEqual([true, true]);
});

test('diagnostics, feedback and the whole reply each have a limit, and a cut is marked', () => {
  const shown = (result: object) => disclose({ body: { gateway_record_id: 'id', result } }, []);
  const bodyOf = (result: object) => JSON.parse(shown(result).stdout);
  const diagnostics = (count: number, length: number) => ({
    diagnostics: Array(count).fill({ message: 'é'.repeat(length) }),
  });
  expect(bodyOf(diagnostics(128, 10))).toEqual({ gateway_record_id: 'id', result: diagnostics(128, 10) });
  expect(bodyOf(diagnostics(129, 10))).toEqual({
    gateway_record_id: 'id',
    result: diagnostics(128, 10),
    truncated: true,
  });
  const { result } = bodyOf(diagnostics(128, 9000));
  expect([result.diagnostics.length > 20, Buffer.byteLength(JSON.stringify(result)) <= 2 ** 18]).toEqual([true, true]);

  const huge = { text: '"'.repeat(2 ** 20), by_shape: { ...Array(2 ** 17).fill(1.5) } };
  expect(Buffer.byteLength(JSON.stringify(shown(huge)))).toBeLessThanOrEqual(2 ** 20);
  expect(bodyOf(huge)).toMatchObject({ gateway_record_id: 'id', truncated: true });
});
