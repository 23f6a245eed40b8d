// From a user's repository to the folders that each world gets a copy of.
import { mkdirSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import which from 'which';
import { digestOf } from '../../system/digest.ts';
import { InputError } from '../../system/errors.ts';
import { makeScratchFolder } from '../../system/guardian.ts';
import { Box } from './box.ts';
import { cachedBuild } from './build-cache.ts';
import { copyEntries, type Entry, listEntries } from './entries.ts';
import { baseEnvironment } from './environment.ts';
import { fill } from './placeholders.ts';
import { registrySettings } from './registries.ts';
import { type Survey, surveyRepository } from './repository.ts';
import { runToEnd } from './run-to-end.ts';
import type { Original } from './working-copy.ts';

export type Built = { repository: Original; home: Original; readOnly: string[]; release(): void | Promise<void> };

export type BuildRequest = {
  repository: string;
  commands: string[];
  /** A copy of the bundle's world/. */
  files: string;
  runtimes: Record<string, string>;
  hidden: string[];
  isConfined: boolean;
  signal?: AbortSignal;
  warn(line: string): void;
};

const COMMAND_LIMIT_MS = 30 * 60_000;

export async function build(request: BuildRequest): Promise<Built> {
  const { commands, files, runtimes, isConfined, signal } = request;
  const survey = await surveyRepository(request.repository);
  if (!commands.length) return asItIs(survey, request);

  const readable = commands.some((command) => command.includes('{{FILES}}')) ? listEntries(files) : [];
  const python = await which('python3', { path: runtimes.PATH, nothrow: true });
  const inputs = [
    ...[survey.digest, commands, isConfined, process.version, python && realpathSync(python)],
    readable.map((entry) => [entry, entry.kind === 'file' && digestOf(readFileSync(join(files, entry.path)))]),
  ];
  const fillFolder = async (folder: string): Promise<void> => {
    await copyEntries(survey.root, survey.entries, join(folder, 'repository'));
    await copyEntries(files, readable, join(folder, 'files'));
    mkdirSync(join(folder, 'home'));
    await runCommands(folder, request);
  };
  const { folder, release } = await cachedBuild(digestOf(JSON.stringify(inputs)), fillFolder, signal);
  const repository = join(folder, 'repository');
  return {
    repository: originalOf(repository, (path) => holdsPackages(join(repository, path))),
    // Such as .local/lib and go/pkg.
    home: originalOf(join(folder, 'home'), (path) => path.includes('/')),
    readOnly: [join(folder, 'files')],
    release,
  };
}

/** With nothing to build, worlds see their copies where the repository is, so that what is installed there works. */
async function asItIs({ root, entries, installed }: Survey, { isConfined, warn }: BuildRequest): Promise<Built> {
  const source = makeScratchFolder();
  // Without a sandbox, their links and paths would lead back to the repository itself and its .env.
  const shared = isConfined ? installed : [];
  if (installed.length > shared.length)
    warn(`without the sandbox, ${installed[0]} is not used. Install the agent's packages in world.json's "build".`);
  await copyEntries(root, entries, source);
  const all = [...listEntries(source), ...shared.map((path): Entry => ({ path, kind: 'folder' }))];
  return {
    repository: { source, entries: all, place: root, shared },
    home: originalOf(realpathSync(makeScratchFolder()), () => false),
    readOnly: [],
    release: () => rm(source, { recursive: true, force: true }),
  };
}

function originalOf(place: string, isShared: (path: string) => boolean): Original {
  const entries = listEntries(place, isShared);
  const shared = entries.filter(({ path, kind }) => kind === 'folder' && isShared(path)).map(({ path }) => path);
  return { source: place, entries, place, shared };
}

function holdsPackages(folder: string): boolean {
  const signs = /^(pyvenv\.cfg|CACHEDIR\.TAG|modules\.txt)$|\.dist-info$/;
  return folder.endsWith('/node_modules') || readdirSync(folder).some((name) => signs.test(name));
}

async function runCommands(
  folder: string,
  { commands, runtimes, hidden, isConfined, signal }: BuildRequest,
): Promise<void> {
  const [cwd, home, files] = ['repository', 'home', 'files'].map((name) => join(folder, name)) as [
    string,
    string,
    string,
  ];
  const temporary = makeScratchFolder();
  const { environment, readOnly } = registrySettings();
  const env = { ...environment, ...baseEnvironment(runtimes, home, temporary), CI: 'true', UV_COMPILE_BYTECODE: '1' };
  const box = await Box.open({
    writable: [cwd, home, temporary],
    readOnly: [files, ...readOnly],
    hidden,
    hasNetwork: true,
    isConfined,
  });
  try {
    for (const command of commands) {
      const child = await box.spawn(['bash', '-c', fill(command, { FILES: files })], { cwd, env });
      const { status, ending, output } = await runToEnd(child, '', COMMAND_LIMIT_MS, signal);
      signal?.throwIfAborted();
      if (status !== 0)
        throw new InputError(`world.json: the build command \`${command}\` ${ending}:\n${output}`.trim());
    }
  } finally {
    await box.close();
    await rm(temporary, { recursive: true, force: true });
  }
}
