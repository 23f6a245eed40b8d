import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../system/errors.ts';
import { replaceFile } from '../system/files.ts';
import type { Files } from '../system/folder.ts';
import { runGuarded } from '../system/guardian.ts';
import { kernelIdOf } from './ids.ts';

const BRANCH = 'refs/heads/main';
/** What Git leaves when it is killed. A campaign has one controller, so one that is found at a start is stale. */
const LOCKS = ['config', 'HEAD', 'index', BRANCH].map((name) => `.git/${name}.lock`);

export type Commit = { version: number; message: string; at: number; files: Files };

export const factsPath = (version: number): string => `versions/v${version}.json`;

/** The Git repository of promoted kernels: one commit for each version. The store holds the truth; this shows it. */
export class Workspace {
  constructor(readonly folder: string) {}

  get kernelPath(): string {
    return join(this.folder, 'kernel.py');
  }

  /** Throws if kernel.py holds work of the user's, which a promotion would overwrite. */
  async requireUnedited(isKnownKernel: (id: string) => Promise<boolean>): Promise<void> {
    if (!existsSync(this.kernelPath) || (await isKnownKernel(kernelIdOf(await readFile(this.kernelPath))))) return;
    throw new InputError(
      `${this.kernelPath} has been edited, and a promotion would overwrite it. Move it elsewhere to go on`,
    );
  }

  /** Safe to repeat, from any point at which an earlier try was killed. */
  async publish(commit: Commit): Promise<void> {
    await Promise.all(LOCKS.map((path) => rm(join(this.folder, path), { force: true })));
    await this.#git(['init', '--quiet', '--initial-branch=main', '--template=']);
    const parent = await this.#git(['for-each-ref', '--format=%(objectname)', BRANCH]);
    const isCommitted = parent && (await this.#git(['ls-tree', '--name-only', parent, factsPath(commit.version)]));
    // The commit and the move of the branch are one step, which happens whole or not at all.
    if (!isCommitted) await this.#git(['fast-import', '--quiet', '--done'], importStream(commit, parent));

    for (const [path, contents] of Object.entries(commit.files)) await replaceFile(join(this.folder, path), contents);
    await this.#git(['reset', '--quiet', BRANCH, '--', ...Object.keys(commit.files)]);
  }

  // The user's own configuration could sign, convert line endings or run hooks.
  #git(args: string[], input?: Uint8Array): Promise<string> {
    const env = { PATH: process.env.PATH, GIT_DIR: '.git', GIT_WORK_TREE: '.', GIT_CONFIG_NOSYSTEM: '1' };
    const settings = ['-c', 'core.fsync=all', '-c', 'core.hooksPath=/dev/null'];
    return runGuarded('git', [...settings, ...args], { cwd: this.folder, env, ...(input && { input }) });
  }
}

function importStream({ message, at, files }: Commit, parent: string): Buffer {
  const data = (contents: string | Uint8Array): (string | Uint8Array)[] => [
    `data ${Buffer.byteLength(contents)}\n`,
    contents,
    '\n',
  ];
  const parts = [
    `commit ${BRANCH}\ncommitter Assay <> ${Math.floor(at / 1_000)} +0000\n`,
    ...data(message.replaceAll('\0', '')),
    parent ? `from ${parent}\n` : '',
    ...Object.entries(files).flatMap(([path, contents]) => [`M 100644 inline ${path}\n`, ...data(contents)]),
    'done\n',
  ];
  return Buffer.concat(parts.map((part) => Buffer.from(part)));
}
