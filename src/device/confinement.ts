// What a kernel may see: the system's programs, its Python and its own folder. It has no network.
import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import which from 'which';
import { isWithin } from '../system/files.ts';
import { makeScratchFolder, runGuarded } from '../system/guardian.ts';
import { cachePath } from '../system/paths.ts';
import { findBubblewrap } from '../system/setup/bubblewrap.ts';
import type { DeviceFacts } from './device.ts';

/** The same for every kernel, so that paths in its compile cache stay true. */
export const CONFINED_FOLDER = '/assay';

const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/opt', '/sys', '/nix/store'];
const SYSTEM_SETTINGS = ['alternatives', 'ld.so.cache', 'ld.so.conf', 'ld.so.conf.d', 'hosts', 'passwd', 'group'];
const SEARCH_PATHS = /^(PATH|LD_LIBRARY_PATH|LIBRARY_PATH|CPATH|CUDA_HOME|CUDA_PATH|ROCM_PATH|CONDA_PREFIX)$/;
const TOOLCHAINS = ['cc', 'c++', 'nvcc', 'ncu', 'compute-sanitizer', 'hipcc', 'rocprofv3'];
const PYTHON_PATHS = 'import sys; print(sys.prefix, sys.base_prefix, *sys.path, sep="\\n")';

export type Surroundings = {
  python: string;
  kind: DeviceFacts['kind'];
  environment: Record<string, string>;
  /** Folders to keep out of sight even if they lie in a visible one. */
  hidden: string[];
};

export type Confinement = {
  /** Bubblewrap and its options, to be run in a folder that has a `tmp`. Empty if Bubblewrap does not work here. */
  command: string[];
  /** Hidden folders that would be seen, but cannot be covered because they have not been made yet. */
  uncovered: string[];
};

const NONE: Confinement = { command: [], uncovered: [] };

export async function findConfinement({ python, kind, environment, hidden }: Surroundings): Promise<Confinement> {
  const bubblewrap = await findBubblewrap();
  if (!bubblewrap) return NONE;
  const searched = Object.entries(environment).flatMap(([name, paths]) =>
    SEARCH_PATHS.test(name) ? paths.split(':') : [],
  );
  const imported = (await runGuarded(python, ['-c', PYTHON_PATHS], { env: environment, cwd: '/' })).split('\n');
  const visible = [...SYSTEM, ...SYSTEM_SETTINGS.map((name) => `/etc/${name}`), ...searched, ...imported];
  const mounts = planMounts(
    [...visible, ...(await toolchainFolders(environment))],
    [homedir(), tmpdir(), cachePath(), ...hidden],
  );
  const uncovered = mounts.flatMap(({ path }) => (existsSync(path) ? [] : [path]));
  const command = [
    ...[bubblewrap, '--unshare-all', '--new-session', '--cap-drop', 'ALL', '--proc', '/proc', '--dev', '/dev'],
    ...(kind === 'cuda' ? gpuFiles().flatMap((path) => ['--dev-bind-try', path, path]) : []),
    ...['--bind', 'tmp', '/tmp', '--bind', 'tmp', '/dev/shm', '--bind', '.', CONFINED_FOLDER],
    ...mounts.flatMap(optionsFor),
    ...['--remount-ro', '/dev', '--remount-ro', '/', '--chdir', CONFINED_FOLDER],
  ];
  const cwd = makeScratchFolder();
  await mkdir(join(cwd, 'tmp'));
  return runGuarded(python, ['-m', 'assay_driver.confinement', ...command], { cwd, env: environment }).then(
    () => ({ command, uncovered }),
    () => NONE,
  );
}

type Mount = { path: string; isSeen: boolean };

function optionsFor({ path, isSeen }: Mount): string[] {
  if (isSeen) return ['--ro-bind', path, path];
  if (!existsSync(path)) return [];
  return statSync(path).isDirectory() ? ['--tmpfs', path] : ['--ro-bind', '/dev/null', path];
}

/** The innermost of the folders that hold a path decides whether it is seen. */
function planMounts(visible: string[], hidden: string[]): Mount[] {
  const spellings = (path: string): string[] =>
    existsSync(path) ? [resolve(path), realpathSync(path)] : [resolve(path)];
  const isSeen = new Map([
    ...visible
      .filter(isAbsolute)
      .filter(existsSync)
      .flatMap(spellings)
      .map((path) => [path, true] as const),
    ...['/', ...hidden].flatMap(spellings).map((path) => [path, false] as const),
  ]);
  const outermostFirst = [...isSeen.keys()].sort((a, b) => a.length - b.length);
  return outermostFirst.flatMap((path) => {
    const holder = outermostFirst.findLast((other) => isWithin(other, path));
    return holder === undefined || isSeen.get(holder) === isSeen.get(path)
      ? []
      : [{ path, isSeen: !isSeen.get(holder) }];
  });
}

/** A compiler needs the folders beside its `bin`. */
async function toolchainFolders({ PATH: path = '', CC, CXX }: Record<string, string>): Promise<string[]> {
  const names = [...TOOLCHAINS, ...[CC, CXX].flatMap((command) => command?.split(' ') ?? [])];
  const programs = await Promise.all(names.map((name) => which(name, { path, nothrow: true })));
  return programs.flatMap((program) => (program ? [dirname(dirname(realpathSync(program)))] : []));
}

function gpuFiles(): string[] {
  // The first two appear only once the driver has been used.
  const names = [
    'nvidia-uvm',
    'nvidia-uvm-tools',
    ...readdirSync('/dev').filter((name) => /^(nvidia|kfd|dri|dxg)/.test(name)),
  ];
  return [...new Set(names)].map((name) => `/dev/${name}`);
}
