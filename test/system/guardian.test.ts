import { existsSync } from 'node:fs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { spawnGuarded } from '../../src/system/guardian.ts';
import { tempFolder } from '../support/folders.ts';
import { processesUsing } from '../support/processes.ts';

// One leaves its parent and session, one drops its environment, and one is stopped.
const UNRULY = '(setsid sleep 301 &); env -i sleep 302 & sleep 303 & sleep 0.1; kill -STOP $!; wait';
const sleepers = (folder: string) => processesUsing(folder).filter(({ command }) => command.startsWith('sleep 30'));

test('killing a tree reaches every descendant, and no other tree', async () => {
  const [doomed, spared] = [tempFolder(), tempFolder()];
  const [first, second] = [doomed, spared].map((cwd) =>
    spawnGuarded('sh', ['-c', UNRULY], { cwd, env: { PATH: process.env.PATH } }),
  );
  await expect.poll(() => sleepers(doomed).length + sleepers(spared).length).toBe(6);
  await first.killTree();
  expect([processesUsing(doomed).length, sleepers(spared).length]).toEqual([0, 3]);
  await second.killTree();
});

test('after kill -9 of a process, its guardian removes its trees and its scratch folder', async () => {
  const folder = tempFolder();
  const program = `
    import { makeScratchFolder, spawnGuarded } from './src/system/guardian.ts';
    spawnGuarded('sh', ['-c', ${JSON.stringify(UNRULY)}], { cwd: process.env.TMPDIR, env: { PATH: process.env.PATH } });
    console.log(makeScratchFolder());`;
  const env = { TMPDIR: folder, TSX_DISABLE_CACHE: '1' };
  const owner = execa(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', program], {
    env,
    reject: false,
  });
  await expect.poll(() => sleepers(folder)).toHaveLength(3);
  owner.kill('SIGKILL');
  const scratch = (await owner).stdout;
  expect(scratch).toContain(folder);
  await expect.poll(() => processesUsing(folder)).toEqual([]);
  expect(existsSync(scratch)).toBe(false);
});
