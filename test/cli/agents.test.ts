// The real Claude Code CLI, with a made-up key, against a scripted model on loopback.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scriptModel } from '../support/model-server.ts';
import { kernel, taking } from '../support/problems.ts';
import { Sandbox } from '../support/sandbox.ts';

const CLAUDE = ['optimize', '--op-dir', 'double', '--agent-cli', 'claude', '--max-iters', '1'];
const TOOL = 'python3 tools/sandbox.py --kind';

const writeAndRun = (source: string) => ({ bash: `cat > kernel.py <<'END'\n${source}END\n${TOOL} run` });
const report = (body: object) => ({
  bash: `echo '${JSON.stringify(body)}' > scratch/r.json; ${TOOL} episode-report --request-file scratch/r.json`,
});
const citeLast = ({ result }) =>
  report({
    status: 'candidate_ready',
    summary: 'No more spinning.',
    gateway_record_ids: result.match(/gateway-\w{32}/),
  });
const PIVOT = report({ status: 'pivot', summary: 'Unrolling lost.' });

test('it writes a wrong kernel, is told why, repairs it, reports and is promoted', async () => {
  const sandbox = new Sandbox();
  sandbox.env.UNRELATED_TOKEN = 'planted-secret';
  const model = await scriptModel(sandbox, [
    { bash: 'cat WORKSPACE.md problem/reference.py; git rev-parse --git-dir; env' },
    writeAndRun(kernel('return x * 2')),
    citeLast,
    writeAndRun(taking(100)),
    citeLast,
    { bash: 'echo "edited after the report" > kernel.py' },
  ]);
  const { exitCode, last } = await sandbox.json(...CLAUDE, '--notes', 'mind the {{margin}} $& gap');

  expect(model.seen[0].request).toContain('mind the {{margin}} $& gap');
  expect(model.seen[1].result).toMatch(/# Your draft.*spin\(1500\).*not a git repository.*ASSAY_RUNTIME_TOKEN/s);
  const { password } = JSON.parse(readFileSync(join(sandbox.campaign, '.assay/server.json'), 'utf8'));
  expect(model.seen[1].result).not.toMatch(new RegExp(`planted-secret|${password}`));
  expect(model.seen[2].result).toMatch(/"correct":false.*output is wrong in \d+ of 257 elements/);
  expect(model.seen[3].result).toContain('candidate_correctness_failed');
  expect(model.seen[5].result).toContain('"status":"accepted"');

  expect([exitCode, last]).toMatchObject([
    0,
    { status: 'completed', episodes: 1, promotions: 1, tokens: model.billed },
  ]);
  expect(readFileSync(last.kernel_path, 'utf8')).toBe(taking(100));
  expect(sandbox.git('log', '-1', '--format=%B')).toMatch(/^v1: [\d.]+x .*No more spinning\..*Evidence: gateway-/s);
  expect(sandbox.processes()).toEqual([]);
});

test('a turn without a report is continued, the next Episode hears of the last, and --token-budget stops it', async () => {
  const sandbox = new Sandbox();
  const model = await scriptModel(sandbox, [
    { say: 'I forgot to report.' },
    PIVOT,
    { say: 'done' },
    { say: 'Thinking.' },
  ]);
  const { last } = await sandbox.json(...CLAUDE, '--max-iters', '9', '--token-budget', '600');
  expect(model.seen[1].request).toMatch(/I forgot to report.*without an accepted report/s);
  expect(model.seen[3].request).toContain('pivot: Unrolling lost.');
  expect(model.seen[3].request).not.toContain('I forgot');
  expect(model.seen).toHaveLength(4);
  expect(last).toMatchObject({
    status: 'completed',
    reason: 'reached --token-budget 600',
    episodes: 2,
    promotions: 0,
    speedup: 1,
    tokens: model.billed,
  });
});

test('after kill -9 the same command continues the conversation, in the same draft', async () => {
  const sandbox = new Sandbox();
  const model = await scriptModel(sandbox, [
    { bash: 'echo half-done > scratch/note; (setsid sleep 300 &)' },
    { hang: true },
    { bash: 'cat scratch/note' },
    PIVOT,
  ]);
  const first = sandbox.assay(...CLAUDE);
  await expect.poll(() => model.seen.length, { timeout: 60_000 }).toBe(2);
  // Claude Code writes its transcript a moment after the fact.
  await new Promise((resolve) => setTimeout(resolve, 1_000));
  first.kill('SIGKILL');
  await expect.poll(() => sandbox.processes()).toEqual([]);

  expect((await sandbox.json(...CLAUDE)).last).toMatchObject({ status: 'completed', episodes: 1 });
  expect(model.seen[2].request).toMatch(/echo half-done.*was interrupted/s);
  expect(model.seen[3].result).toBe('half-done');
});

test('a wrong key stops the campaign with its cause, and costs no Episode', async () => {
  const sandbox = new Sandbox();
  await scriptModel(sandbox, Array(20).fill({ status: 401 }));
  const refused = await sandbox.json(...CLAUDE);
  expect(refused).toMatchObject({
    exitCode: 2,
    last: { status: 'refused', episodes: 0 },
    stderr: expect.stringContaining('ANTHROPIC_API_KEY'),
  });
  await scriptModel(sandbox, [PIVOT]);
  expect((await sandbox.json(...CLAUDE)).last).toMatchObject({ status: 'completed', episodes: 1 });
});

test('an API that rejects even a new conversation stops the campaign, and costs no Episode', async () => {
  const sandbox = new Sandbox();
  await scriptModel(sandbox, Array(200).fill({ status: 400 }));
  expect(await sandbox.json(...CLAUDE)).toMatchObject({
    exitCode: 2,
    last: { status: 'refused', reason: expect.stringContaining('400 scripted'), episodes: 0 },
  });
});

test('a conversation that the API comes to reject is replaced by a new one', async () => {
  const sandbox = new Sandbox();
  const moves = [PIVOT];
  const step = ({ request }) => (request.includes('echo poison') ? { status: 400 } : (moves.pop() ?? { say: 'done' }));
  await scriptModel(sandbox, [{ bash: 'echo poison' }, ...Array(50).fill(step)]);
  const { stderr, last } = await sandbox.json(...CLAUDE);
  expect([stderr, last.status]).toEqual([expect.stringContaining('pivot: Unrolling lost'), 'completed']);
});

test('the tokens of an unfinished Episode are counted', async () => {
  const sandbox = new Sandbox();
  const model = await scriptModel(sandbox, [{ bash: 'true' }, { bash: 'true' }, { hang: true }]);
  const running = sandbox.json(...CLAUDE);
  await expect.poll(() => model.seen.length, { timeout: 60_000 }).toBe(3);
  // Until a turn ends, each reply counts its 137 tokens of input and one of output.
  await expect.poll(async () => (await sandbox.json('status')).last.tokens).toBe(276);
  await sandbox.assay('control', 'cancel');
  expect((await running).last).toMatchObject({ status: 'cancelled', episodes: 0, tokens: 276 });
});

test('a rate limit is waited out, and costs no Episode', async () => {
  const sandbox = new Sandbox();
  sandbox.env.CLAUDE_CODE_MAX_RETRIES = '0';
  await scriptModel(sandbox, [{ status: 429 }, PIVOT]);
  const { stderr, last } = await sandbox.json(...CLAUDE);
  expect(stderr).toMatch(/Waiting to try again.*429.*pivot: Unrolling lost/s);
  expect(last).toMatchObject({ status: 'completed', episodes: 1 });
});

test("an Agent that outstays the Episode's time is ended", async () => {
  const patches = [{ id: 'workflow', config: { episode_timeout_seconds: 2 } }];
  const sandbox = new Sandbox({ 'patch.json': JSON.stringify({ api_version: 1, patches }) });
  await scriptModel(sandbox, [{ bash: 'sleep 300' }]);
  const { stderr, last } = await sandbox.json('optimize', '--patch', 'patch.json', '--', ...CLAUDE.slice(1));
  expect(stderr).toContain('unreported (it ran out of time)');
  expect([last.status, sandbox.processes()]).toEqual(['completed', []]);
});
