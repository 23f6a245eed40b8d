// What a kernel may see: the system's programs, its Python and its own folder. It has no network.
import { readdirSync, realpathSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import which from 'which';
import { makeScratchFolder, runGuarded } from '../system/guardian.ts';
import { planMounts, pythonPaths, SYSTEM_PROGRAMS } from '../system/mounts.ts';
import { cachePath } from '../system/paths.ts';
import { findBubblewrap } from '../system/setup/bubblewrap.ts';
import type { DeviceFacts } from './device.ts';

/** The same for every kernel, so that paths in its compile cache stay true. */
export const CONFINED_FOLDER = '/assay';

const SYSTEM = [...SYSTEM_PROGRAMS, '/sys', '/etc/hosts', '/etc/passwd', '/etc/group'];
const SEARCH_PATHS = /^(PATH|LD_LIBRARY_PATH|LIBRARY_PATH|CPATH|CUDA_HOME|CUDA_PATH|ROCM_PATH|CONDA_PREFIX)$/;
const TOOLCHAINS = ['cc', 'c++', 'nvcc', 'ncu', 'compute-sanitizer', 'hipcc', 'rocprofv3'];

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
  const imported = await pythonPaths(python, environment);
  const { options, uncovered } = planMounts({
    readable: [...SYSTEM, ...searched, ...imported, ...(await toolchainFolders(environment))],
    hidden: [homedir(), tmpdir(), cachePath(), ...hidden],
  });
  const command = [
    ...[bubblewrap, '--unshare-all', '--new-session', '--cap-drop', 'ALL', '--proc', '/proc', '--dev', '/dev'],
    ...(kind === 'cuda' ? gpuFiles().flatMap((path) => ['--dev-bind-try', path, path]) : []),
    ...['--bind', 'tmp', '/tmp', '--bind', 'tmp', '/dev/shm', '--bind', '.', CONFINED_FOLDER],
    ...options,
    ...['--remount-ro', '/dev', '--remount-ro', '/', '--chdir', CONFINED_FOLDER],
  ];
  const cwd = makeScratchFolder();
  await mkdir(join(cwd, 'tmp'));
  return runGuarded(python, ['-m', 'assay_driver.confinement', ...command], { cwd, env: environment }).then(
    () => ({ command, uncovered }),
    () => NONE,
  );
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
