// The real launcher, client, server, store and referee. Only the Episode is played by the test.
import { existsSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { Acceptance } from '../../src/kernel/acceptance.ts';
import { Draft } from '../../src/kernel/draft.ts';
import { newRecordId } from '../../src/kernel/ids.ts';
import { Journal } from '../../src/kernel/journal.ts';
import { Records } from '../../src/kernel/records.ts';
import { launcherSource } from '../../src/tools/launcher.ts';
import { ToolRuntime } from '../../src/tools/tool-runtime.ts';
import { openBus } from '../support/cluster.ts';
import { RECORD } from '../support/findings.ts';
import { tempFolder, writeFiles } from '../support/folders.ts';
import { startJudging } from '../support/judging.ts';
import { kernel, TWO_SHAPES, taking } from '../support/problems.ts';
import { python, silent } from '../support/programs.ts';

const { referee, rulesOf } = startJudging();
const INCUMBENT = Buffer.from(taking(900));
const RESERVED = { 'tools/sandbox.py': launcherSource() };

async function session() {
  const records = new Records((await openBus()).bus.store, 'run');
  const runtime = await ToolRuntime.start({ records, journal: new Journal(records, new Acceptance(records)) }, silent);
  onTestFinished(() => runtime.close());
  const drafts = tempFolder();
  const draft = await Draft.open(drafts, 'e1', INCUMBENT, RESERVED);
  const rules = await rulesOf({ files: { 'shapes.json': TWO_SHAPES } });
  const episode = { held: null };
  const incumbent = await records.addKernel(INCUMBENT);
  const capability = runtime.grant({
    draft,
    incumbent,
    shapes: rules.problem.shapes,
    async measure(task) {
      const job = { id: newRecordId(), task, kernels: records, ...rules };
      return (await records.save(await referee.measure(job))).envelope;
    },
    heldReport: async () => episode.held,
    submit: async (sealed) => (episode.held ??= sealed),
  });

  async function call(line: string, env = capability.environment) {
    const { exitCode, stdout, stderr } = await execa(python, ['tools/sandbox.py', ...line.split(' ')], {
      cwd: draft.folder,
      env,
      reject: false,
    });
    return { exitCode, ...JSON.parse(stdout || stderr) };
  }
  const write = (files: Record<string, string>) => writeFiles(draft.folder, files);
  const report = (body: unknown) =>
    write({ 'scratch/r.json': JSON.stringify(body) }) && call('--kind episode-report --request-file scratch/r.json');
  const cite = (...ids: string[]) => report({ status: 'candidate_ready', summary: 'faster', gateway_record_ids: ids });
  return { call, write, report, cite, draft, drafts, capability, episode, incumbent };
}

test('what was measured can be read back: the record, the kernel, and the list', async () => {
  const { call, write, draft, incumbent } = await session();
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

  await call(`--kind kernel-read --kernel-id ${incumbent} --output-path scratch/old/k.py`);
  expect(readFileSync(join(draft.folder, 'scratch/old/k.py'))).toEqual(INCUMBENT);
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
  const weak = [RECORD, ofIncumbent, await run(' --mode correctness_only'), await run(' --shape-id a')];
  const refusal = await cite(...weak);
  expect(refusal.error).toMatchObject({
    code: 'candidate_evidence_mismatch',
    next_action: expect.stringContaining('--kind run'),
  });
  expect(refusal.issues.map(({ code }) => code)).toEqual([
    'unknown_record',
    'other_kernel',
    'not_timed',
    'not_all_shapes',
  ]);

  const good = await run();
  write({ 'kernel.py': `${taking(100)}\n` });
  expect((await cite(good)).exitCode).toBe(2);
  expect(episode.held).toBeNull();
  write({ 'kernel.py': taking(100) });
  expect(await cite(RECORD, good)).toMatchObject({ exitCode: 0, status: 'accepted', kernel_id: episode.held.kernel });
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
      error: { next_action: expect.stringContaining('"candidate_ready"') },
    });
  }
});

test('a bad request is refused with its cause, and no path leads out of the draft', async () => {
  const { call, write, draft, incumbent } = await session();
  const outside = tempFolder({ 'secret.py': 'secret' });
  symlinkSync(outside, join(draft.folder, 'scratch/link'));
  write({ 'scratch/half.json': '{"status":' });
  for (const [line, cause] of [
    ['--kind constructor', '--kind must be one of run, tune'],
    ['--kind run --mod full', "Unknown option '--mod'"],
    ['--kind run --shape-id z', 'no shape "z"'],
    ['--kind record-read', '--record-id: is required'],
    [`--kind record-read --record-id ${RECORD}`, 'no record'],
    ['--kind episode-report --request-file scratch/half.json', 'not valid JSON'],
    ['--kind episode-report --request-file scratch', 'not a regular file'],
    ['--kind run --baseline-path scratch/link/secret.py', 'outside the draft'],
    [`--kind kernel-read --kernel-id ${incumbent} --output-path scratch/../kernel.py`, 'in scratch/'],
    [`--kind kernel-read --kernel-id ${incumbent} --output-path scratch/link/new/k.py`, 'is a link'],
  ]) {
    expect(await call(line)).toMatchObject({
      exitCode: 2,
      ok: false,
      error: { message: expect.stringContaining(cause) },
    });
  }
  expect(existsSync(join(outside, 'new'))).toBe(false);
  expect(await call('--kind tune')).toMatchObject({
    exitCode: 2,
    result: { correct: null, error: { message: expect.stringContaining('# tune:') } },
  });
});

test('only a live capability opens the runtime', async () => {
  const { call, capability } = await session();
  const refused = { exitCode: 75, repairable: false, error: { code: 'session_unavailable' } };
  expect(
    await call('--kind kernel-records', { ...capability.environment, ASSAY_RUNTIME_TOKEN: 'guess' }),
  ).toMatchObject(refused);
  expect(await call('--kind kernel-records', {})).toMatchObject(refused);
  capability.revoke();
  expect(await call('--kind kernel-records')).toMatchObject(refused);
});

test("a draft keeps the Agent's files within its Episode, and gets its reserved ones back", async () => {
  const { draft, drafts, write, call } = await session();
  const outside = tempFolder({ 'sandbox.py': 'mine' });
  write({ 'kernel.py': 'edited' });
  rmSync(join(draft.folder, 'tools'), { recursive: true });
  symlinkSync(outside, join(draft.folder, 'tools'));
  expect(String(await (await Draft.open(drafts, 'e1', INCUMBENT, RESERVED)).read('kernel.py'))).toBe('edited');
  expect([(await call('--kind kernel-records')).exitCode, readFileSync(join(outside, 'sandbox.py'), 'utf8')]).toEqual([
    0,
    'mine',
  ]);
  expect(await (await Draft.open(drafts, 'e2', INCUMBENT, RESERVED)).read('kernel.py')).toEqual(INCUMBENT);
  expect(existsSync(draft.folder)).toBe(false);
});
