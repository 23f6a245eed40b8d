import { existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { Draft } from '../../src/kernel/draft.ts';
import { Secrets } from '../../src/system/secrets.ts';
import { ROUTE } from '../../src/tools/protocol.ts';
import { RECORD } from '../support/findings.ts';
import { tempFolder } from '../support/folders.ts';
import { startJudging } from '../support/judging.ts';
import { kernel, taking } from '../support/problems.ts';
import { INCUMBENT, openSession } from '../support/session.ts';

const judging = startJudging();
const session = (options = {}) => openSession(judging, options);

test('what was measured can be read back: the record, the kernel, and the list', async () => {
  const { call, write, draft, incumbent, records } = await session();
  write({ 'kernel.py': kernel('return x') });
  const { exitCode, ...wrong } = await call('--kind run');
  expect([exitCode, wrong.status, wrong.result.correct]).toEqual([1, 'completed', false]);
  expect(await call(`--kind record-read --record-id ${wrong.gateway_record_id}`)).toEqual({ exitCode: 0, ...wrong });
  expect(await call('--kind kernel-records')).toMatchObject({
    kernel_id: wrong.kernel_id,
    is_incumbent: false,
    records: [{ gateway_record_id: wrong.gateway_record_id, operation: 'evaluate', correct: false }],
  });
  expect(JSON.stringify(wrong)).not.toMatch(/secret|seed/i);
  expect(JSON.stringify(wrong)).not.toContain((await records.require(wrong.gateway_record_id)).evidence.secret);

  await call(`--kind kernel-read --kernel-id ${incumbent} --output-path scratch/old/k.py`);
  expect(readFileSync(join(draft, 'scratch/old/k.py'))).toEqual(INCUMBENT);
  write({ 'kernel.py': taking(100) });
  expect(await call('--kind run --baseline-path scratch/old/k.py --shape-id b')).toMatchObject({
    exitCode: 0,
    baseline_kernel_id: incumbent,
    result: { input_scope: 'custom', comparison: { verdict: 'faster' } },
  });
});

test('a candidate needs a passing full evaluation of its exact bytes', async () => {
  const { call, write, cite, episode } = await session();
  const run = async (flags = '') => (await call(`--kind run${flags}`)).gateway_record_id;
  const ofIncumbent = await run();
  expect(await cite(ofIncumbent)).toMatchObject({
    exitCode: 2,
    repairable: true,
    error: { code: 'candidate_unchanged' },
  });
  write({ 'kernel.py': kernel('return x') });
  expect((await cite(await run())).error).toMatchObject({
    code: 'candidate_correctness_failed',
    message: expect.stringContaining('is wrong in'),
  });

  write({ 'kernel.py': taking(100) });
  const checked = (await call('--kind check')).gateway_record_id;
  const weak = [RECORD, checked, ofIncumbent, await run(' --mode correctness_only'), await run(' --shape-id a')];
  const refusal = await cite(...weak);
  expect(refusal.error).toMatchObject({
    code: 'candidate_evidence_mismatch',
    next_action: expect.stringContaining('--kind run'),
  });
  expect(refusal.issues.map(({ code }) => code)).toEqual([
    'unknown_record',
    'not_an_evaluation',
    'other_kernel',
    'not_timed',
    'not_all_shapes',
  ]);

  const good = await run();
  write({ 'kernel.py': `${taking(100)}\n` });
  expect((await cite(good)).exitCode).toBe(2);
  expect((await episode()).sealed).toBeNull();
  write({ 'kernel.py': taking(100) });
  expect(await cite(RECORD, good)).toMatchObject({
    exitCode: 0,
    status: 'accepted',
    kernel_id: (await episode()).sealed.kernel,
  });
});

test('an accepted report can be sent again after the draft has changed, but not replaced', async () => {
  const { call, write, cite, report } = await session();
  write({ 'kernel.py': taking(100) });
  const { gateway_record_id, kernel_id } = await call('--kind run');
  await cite(gateway_record_id);
  write({ 'kernel.py': 'broken' });
  expect(await cite(gateway_record_id)).toMatchObject({ status: 'accepted', kernel_id });
  expect((await report({ status: 'pivot', summary: 'no' })).error.code).toBe('journal_finalized');
});

test('an invalid report names its fields and shows the right forms', async () => {
  const { report } = await session();
  for (const [body, path] of [
    [{ status: 'done', summary: 's' }, 'status'],
    [{ status: 'pivot', summary: ' ' }, 'summary'],
    [{ status: 'blocked', summary: 's' }, 'blocker'],
    [{ status: 'candidate_ready', summary: 's', gateway_record_ids: ['a.>'] }, 'gateway_record_ids.0'],
    [{ status: 'pivot', summary: 's', speedup: 9 }, ''],
  ]) {
    expect(await report(body)).toMatchObject({
      exitCode: 2,
      issues: [{ path }],
      request_schema: { oneOf: expect.arrayContaining([expect.objectContaining({ required: ['status', 'summary'] })]) },
      error: { next_action: expect.stringContaining('"candidate_ready"') },
    });
  }
});

test('a bad request is refused with its cause, and no path leads out of the draft', async () => {
  const { call, write, draft, incumbent, jobs } = await session();
  const outside = tempFolder({ 'secret.py': 'secret' });
  symlinkSync(outside, join(draft, 'scratch/link'));
  write({ 'scratch/half.json': '{"status":' });
  const cases = [
    ['--kind constructor', '--kind', 'must be one of run, tune'],
    ['--kind run --mod full', '--mod', 'not a flag of this operation'],
    ['--kind run --mode', '--mode', 'needs a value'],
    ['--kind run --version --dry-run', '--version', 'needs a value'],
    ['--kind run --mode full --mode full', '--mode', 'takes one value'],
    ['--kind run --dry-run=no', '--dry-run', 'takes no value'],
    ['--kind run --multi-seed many', '--multi-seed', 'expected number'],
    ['--kind run --shape-id z', '--shape-id', 'no shape "z"'],
    ['--kind run --comparison-repeats 4', '--comparison-repeats', 'needs --baseline-path'],
    ['--kind run --baseline-path kernel.py --comparison-repeats 3', '--comparison-repeats', 'multiple of 2'],
    ['--kind run --baseline-path kernel.py --input-path kernel.py', '--input-path', "problem's own inputs"],
    ['--kind run --baseline-path kernel.py --mode correctness_only', '--baseline-path', 'times nothing'],
    ['--kind run --shapes-path scratch/half.json', '--shapes-path', 'not valid JSON'],
    ['--kind run --requirement numpy', '--requirement', 'nothing can be installed'],
    ['--kind run --env A=1', '--env', 'only dev'],
    ['--kind run -- python3 test_kernel.py', '--', 'only dev takes a command'],
    ['--kind profile --kernel-name a --kernel-regex b', '--kernel-regex', 'cannot be given with'],
    ['--kind check --arch hopper', '--arch', 'like sm_90'],
    ['--kind dev', '--', 'is required'],
    ['--kind dev --env 1A=2 -- true', '--env', ''],
    ['--kind dev --sync kernel.py -- true', '--sync', 'in scratch/'],
    ['--kind dev --input scratch/link -- true', '--input', 'outside the draft'],
    ['--kind dev --input absent.py -- true', '--input', 'does not exist'],
    [`--kind dev -- echo ${'x'.repeat(70_000)}`, '', 'over 64 KiB'],
    ['--kind record-read', '--record-id', 'is required'],
    [`--kind record-read --record-id ${RECORD}`, '--record-id', 'no record'],
    ['--kind episode-report --request-file scratch/half.json', '--request-file', 'not valid JSON'],
    ['--kind episode-report --request-file scratch', '--request-file', 'scratch is not a regular file'],
    ['--kind run --baseline-path scratch/link/secret.py', '--baseline-path', 'outside the working folder'],
    [`--kind kernel-read --kernel-id ${incumbent} --output-path scratch/../kernel.py`, '--output-path', 'in scratch/'],
    [`--kind kernel-read --kernel-id ${incumbent} --output-path scratch/link/new/k.py`, '--output-path', 'is a link'],
  ];
  for (const [line, path, cause] of cases) {
    expect(await call(line), line.slice(0, 80)).toMatchObject({
      exitCode: 2,
      ok: false,
      detail: expect.stringContaining(cause),
      error: { code: 'invalid_request' },
      issues: [{ path }],
      recovery: [{ instruction: expect.any(String) }],
    });
  }
  expect(await jobs()).toEqual([]);
  expect(existsSync(join(outside, 'new'))).toBe(false);
  expect(await call('--kind tune')).toMatchObject({
    exitCode: 2,
    result: {
      correct: null,
      error: {
        message: expect.stringContaining('# tune:'),
        next_action: expect.stringContaining('Nothing was measured'),
      },
    },
  });
});

test('a rejected call lists the options, --help shows them, and --dry-run measures nothing', async () => {
  const { call, raw, jobs, incumbent } = await session();
  expect((await call('--kind run --mode quick')).options).toMatchObject({
    '--mode': { type: 'string', choices: ['full', 'correctness_only'], default: 'full' },
    '--multi-seed': { type: 'integer', minimum: 0 },
    '--shape-id': { repeatable: true },
  });
  expect((await raw('--kind check --help')).stdout).toContain('[--sanitize memcheck|racecheck|initcheck|synccheck]');
  expect(await call('--kind run --multi-seed 2 --dry-run --no-sync')).toMatchObject({
    exitCode: 0,
    status: 'dry_run',
    task: { kernel: incumbent, cases: 3, repetitions: 1 },
  });
  expect((await call('--kind dev --dry-run -- ls --help')).task.argv).toEqual(['ls', '--help']);
  expect(await jobs()).toEqual([]);
});

test("the manual has every operation and flag, and the problem's own tolerance", async () => {
  const { raw, draft } = await session({ policy: { rtol: 0.002 } });
  const manual = readFileSync(join(draft, 'WORKSPACE.md'), 'utf8');
  const words = (await raw('--help')).stdout.match(/(?<=--kind )[\w-]+|--[\w-]+/g);
  expect([words.length > 50, words.filter((word) => !manual.includes(word))]).toEqual([true, []]);
  expect(manual).toMatch(/class Model.*0\.01 \+ 0\.002 \* \|expected\|/s);
  expect(manual).not.toMatch(/undefined|\{\{/);
  expect(['assay_native.py', 'assay_cuda.py'].filter((name) => !existsSync(join(draft, name)))).toEqual([]);
});

test('a request over 2 MiB is refused', async () => {
  const { ASSAY_RUNTIME_URL, ASSAY_RUNTIME_TOKEN } = (await session()).environment();
  const response = await fetch(ASSAY_RUNTIME_URL + ROUTE, {
    method: 'POST',
    headers: { authorization: `Bearer ${ASSAY_RUNTIME_TOKEN}` },
    body: JSON.stringify({ argv: ['x'.repeat(2 ** 21)] }),
  });
  expect([response.status, (await response.json()).exit_code]).toEqual([413, 2]);
});

test('only a live capability opens the runtime', async () => {
  const { call, environment, interrupt } = await session();
  const first = environment();
  const refused = { exitCode: 75, repairable: false, error: { code: 'session_unavailable' } };
  expect(await call('--kind kernel-records', { ...first, ASSAY_RUNTIME_TOKEN: 'guess' })).toMatchObject(refused);
  expect(await call('--kind kernel-records', {})).toMatchObject(refused);
  await interrupt();
  expect(await call('--kind kernel-records', first)).toMatchObject(refused);
});

test('a Session ends when its active time is spent, and waiting for the device spends none', async () => {
  const { call, episode } = await session({ budgetMs: 2_500 });
  expect((await call('--kind dev -- sleep 3')).exitCode).toBe(0);
  await expect.poll(async () => (await episode()).outcome).toMatchObject({ reason: 'it ran out of time' });
});

test("a draft keeps the Agent's files within its Episode, and gets its reserved ones back", async () => {
  const { draft, write, call, interrupt } = await session();
  const outside = tempFolder({ 'sandbox.py': 'mine' });
  write({ 'kernel.py': 'edited' });
  rmSync(join(draft, 'tools'), { recursive: true });
  symlinkSync(outside, join(draft, 'tools'));
  await interrupt();
  expect(readFileSync(join(draft, 'kernel.py'), 'utf8')).toBe('edited');
  expect([(await call('--kind kernel-records')).exitCode, readFileSync(join(outside, 'sandbox.py'), 'utf8')]).toEqual([
    0,
    'mine',
  ]);
  expect(await (await Draft.open(dirname(dirname(draft)), '1-2', INCUMBENT, new Secrets())).read('kernel.py')).toEqual(
    INCUMBENT,
  );
  expect(existsSync(draft)).toBe(false);
});
