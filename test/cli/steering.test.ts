// What a second terminal can do to a campaign.
import { once } from 'node:events';
import { mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ProgressDisplay } from '../../src/cli/display.ts';
import { packagePath } from '../../src/system/paths.ts';
import { brokenSequences } from '../support/cluster.ts';
import { spending } from '../support/findings.ts';
import { python } from '../support/programs.ts';
import { Sandbox, TUNER } from '../support/sandbox.ts';

const ENDLESS = [...TUNER, '--max-iters', '100000', '--json'];

async function underWay(sandbox: Sandbox) {
  const running = sandbox.start(...ENDLESS);
  await expect.poll(() => running.stderr, { timeout: 60_000 }).toContain('Episode 1 of');
  return running;
}

test('status, watch, pause, resume and cancel', async () => {
  const sandbox = new Sandbox();
  const { command } = await underWay(sandbox);
  const watching = sandbox.json('watch');
  const status = async () => (await sandbox.json('status')).last;
  expect(await status()).toMatchObject({ status: 'running', running: true, workspace: sandbox.campaign });
  expect(await sandbox.assay(...ENDLESS)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('already running'),
  });

  expect((await sandbox.assay('control', 'pause')).stdout).toMatch(/: paused$/);
  await expect.poll(() => sandbox.processes().filter(({ command }) => command.includes('tuner.js'))).toEqual([]);
  const paused = await status();
  await sleep(1_000);
  expect([paused.status, (await status()).episodes]).toEqual(['paused', paused.episodes]);

  await sandbox.assay('control', 'resume', '--workspace', sandbox.campaign);
  await expect.poll(async () => (await status()).episodes, { timeout: 60_000 }).toBeGreaterThan(paused.episodes);
  expect((await sandbox.assay('control', 'cancel')).stdout).toMatch(/: cancelled$/);
  const { exitCode, stdout } = await command;
  expect([exitCode, JSON.parse(stdout)]).toMatchObject([3, { status: 'cancelled', promotions: 2, speedup: null }]);

  const { lines } = await watching;
  const controls = lines.filter(({ event }) => event.startsWith('control.')).map(({ event }) => event);
  expect([controls, brokenSequences(lines)]).toEqual([['control.pause', 'control.resume', 'control.cancel'], []]);
  expect(sandbox.processes()).toEqual([]);
});

test('Ctrl-C stops cleanly; clients then read the store but never set the run going; the same command resumes', async () => {
  const sandbox = new Sandbox();
  const { command } = await underWay(sandbox);
  command.kill('SIGINT');
  expect(await command).toMatchObject({
    exitCode: 130,
    stdout: '',
    stderr: expect.stringMatching(/same command to resume\.$/),
  });
  expect([sandbox.processes(), readdirSync(sandbox.env.TMPDIR)]).toEqual([[], []]);

  const before = await sandbox.json('watch');
  expect((await sandbox.assay('status')).stdout).toMatch(/: interrupted; run the same command.*Best kernel: v1/s);
  expect(await sandbox.assay('control', 'resume')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('not running'),
  });
  expect((await sandbox.json('watch')).lines).toEqual(before.lines);
  expect(sandbox.processes()).toEqual([]);
  expect((await sandbox.json(...TUNER, '--max-iters', '1')).last).toMatchObject({
    status: 'completed',
    episodes: 1,
    promotions: 2,
  });
});

test('watch ends, and says so, when the command that it follows is killed', async () => {
  const sandbox = new Sandbox();
  const { command } = await underWay(sandbox);
  const watching = sandbox.assay('watch');
  await once(watching.stdout, 'data');
  command.kill('SIGKILL');
  expect(await watching).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('is not running') });

  mkdirSync(join(sandbox.root, 'a_campaign_killed_at_once/.assay'), { recursive: true });
  expect(await sandbox.json('status')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('killed_at_once has not started yet'),
    lines: [{ status: 'interrupted', workspace: sandbox.campaign }],
  });
});

test('the live line times each Session by itself, and counts its tokens as they are spent', () => {
  vi.useFakeTimers();
  vi.stubEnv('TERM', 'xterm');
  onTestFinished(() => void vi.useRealTimers().unstubAllEnvs());
  let drawn = '';
  const display = new ProgressDisplay({ isTTY: true, columns: 200, write: (text) => (drawn += text) });
  const lineAfter = (kind: string, event: string, state: string, data = {}) => {
    display.show({ kind, event, state, at: Date.now(), data });
    vi.advanceTimersByTime(9_750);
    drawn = '';
    vi.advanceTimersByTime(250);
    return drawn;
  };
  lineAfter('session', 'agent.started', 'active');
  expect(lineAfter('budget', 'session.spent', 'admitting', spending(700))).toContain('(20 s) · 700 tokens · $0.70');
  expect(lineAfter('session', 'agent.progressed', 'active')).toContain('working (30 s)');
  expect(lineAfter('session', 'agent.started', 'active')).toContain('working (10 s) · 700 tokens');
  display.close();
});

test('a terminal gets a live line under the log', async () => {
  const sandbox = new Sandbox();
  const onTerminal = 'import pty, sys; pty.spawn(["sh", "-c", "stty rows 24 cols 100; \\"$@\\"", "sh", *sys.argv[1:]])';
  const args = ['-c', onTerminal, process.execPath, packagePath('bin/assay'), ...TUNER, '--max-iters', '1'];
  const { stdout } = await execa(python, args, {
    cwd: sandbox.root,
    env: { ...sandbox.env, TERM: 'xterm' },
    extendEnv: false,
    stdin: 'ignore',
  });
  expect(stdout).toMatch(/measuring: compare \(\d+ s\) · best v0/);
  expect(stdout).toContain('\u001b[2K');
});
