import { readFileSync } from 'node:fs';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { spawnIndelibly } from '../../src/system/guardian.ts';
import { signal } from '../../src/system/process-tree.ts';
import { tempFolder } from '../support/folders.ts';
import { processesUsing } from '../support/processes.ts';

const stateOf = (pid: number) => readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1][0];

async function start(script: string) {
  const cwd = tempFolder();
  const guarded = await spawnIndelibly(['sh', '-c', script], { cwd, env: { PATH: process.env.PATH } });
  onTestFinished(guarded.killTree);
  return { ...guarded, cwd };
}

test('a daemon with no parent and no environment is found, even if it was never seen with either', async () => {
  const { subprocess, killTree, cwd } = await start('(env -i setsid sleep 301 >/dev/null 2>&1 </dev/null &)');
  await subprocess;
  await expect.poll(() => processesUsing(cwd)).toMatchObject([{ command: 'sleep 301 ' }]);
  await killTree();
  expect(processesUsing(cwd)).toEqual([]);
});

test('a tree that keeps forking is stopped whole, and a process that was stopped before stays so', async () => {
  const { tree, cwd } = await start('sleep 301 & sleep 0.1; kill -STOP $!; while :; do (sleep 0.05 &); done');
  const sleeper = () => processesUsing(cwd).find(({ command }) => command.startsWith('sleep 301')).pid;
  await expect.poll(() => stateOf(sleeper())).toBe('T');
  for (let round = 0; round < 10; round++) {
    tree.stop();
    await expect
      .poll(() => tree.list().filter(({ pid }) => !'TD'.includes(stateOf(pid))), { timeout: 1_000 })
      .toEqual([]);
    tree.resume();
    await expect.poll(() => tree.list().filter(({ isStopped }) => isStopped)).toMatchObject([{ pid: sleeper() }]);
  }
});

test('a process that has the id of an earlier one is not signalled', async () => {
  const stranger = execa('sleep', ['301'], { reject: false });
  signal({ pid: stranger.pid, identity: `${stranger.pid}@1` }, 'SIGKILL');
  stranger.kill('SIGTERM');
  expect((await stranger).signal).toBe('SIGTERM');
});
