import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { factsPath, Workspace } from '../../src/kernel/workspace.ts';
import { tempFolder, writeFiles } from '../support/folders.ts';

const HOSTILE = 'v1: é $(touch x)\0\ndone\ncommit refs/heads/other\n';
const commit = (version: number) => ({
  version,
  message: version ? HOSTILE : 'v0',
  at: 1e12,
  files: { 'kernel.py': `v${version}\r\n`, [factsPath(version)]: '{}' },
});

async function published() {
  const workspace = new Workspace(tempFolder());
  await workspace.publish(commit(0));
  await workspace.publish(commit(1));
  return {
    workspace,
    git: (...args: string[]) => execFileSync('git', args, { cwd: workspace.folder, encoding: 'utf8' }),
  };
}

test('each version is one commit of the exact bytes, and a message is only text', async () => {
  const { git } = await published();
  expect(git('log', '--all', '--format=%s')).toBe('v1: é $(touch x) done commit refs/heads/other\nv0\n');
  expect([git('show', 'HEAD:kernel.py'), git('status', '--porcelain')]).toEqual(['v1\r\n', '']);
  expect(git('fsck', '--strict')).toBe('');
});

test('a publication that was killed after its commit is finished, not repeated', async () => {
  const { workspace, git } = await published();
  const head = git('rev-parse', 'HEAD');
  git('read-tree', 'HEAD~1');
  rmSync(join(workspace.folder, factsPath(1)));
  writeFiles(workspace.folder, {
    'kernel.py': 'v0\r\n',
    'kernel.py.partial': 'v',
    '.git/index.lock': '',
    '.git/refs/heads/main.lock': '',
  });
  await workspace.publish(commit(1));
  expect([git('rev-parse', 'HEAD'), git('status', '--porcelain')]).toEqual([head, '']);
});

test("the user's own files and commits are kept", async () => {
  const { workspace, git } = await published();
  writeFiles(workspace.folder, { 'notes.md': 'committed', 'todo.md': 'staged' });
  git('add', 'notes.md');
  git('-c', 'user.name=user', '-c', 'user.email=user@example.com', 'commit', '-m', 'notes');
  git('add', 'todo.md');
  await workspace.publish(commit(2));
  expect([git('show', 'HEAD:notes.md'), git('status', '--porcelain')]).toEqual(['committed', 'A  todo.md\n']);
  expect(readFileSync(workspace.kernelPath, 'utf8')).toBe('v2\r\n');
});
