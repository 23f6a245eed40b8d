// The Bubblewrap command that a Box runs in.
import which from 'which';
import { ISOLATION, NO_NAMESPACES, usersOptions } from '../../agent/sandbox/sandbox.ts';
import { privateFolders, SETTINGS } from '../../agent/sandbox/view.ts';
import { InputError } from '../../system/errors.ts';
import { makeScratchFolder } from '../../system/guardian.ts';
import { planMounts } from '../../system/mounts.ts';
import { packagePath } from '../../system/paths.ts';
import { searchPath } from '../../system/setup/supply.ts';
import { SYSTEM_TOOLS } from '../../system/setup/system-tools.ts';
import { GLOBAL_NPM_SETTINGS } from './registries.ts';
import { runtimePaths } from './runtimes.ts';

export type Confinement = {
  writable: string[];
  readOnly: string[];
  /** Out of sight even if they lie among the system's programs, as in /opt. */
  hidden?: string[];
  /** For a real path, the writable folder that is seen in its place. */
  substitutes?: Record<string, string>;
  /** The machine's own, which is for builds. */
  hasNetwork?: boolean;
};

export const TEMPORARY = ['/tmp', '/dev/shm'];

const NO_PROCFS: [RegExp, string] = [
  /mount proc/i,
  'This container forbids a fresh procfs, which the harness needs. ' +
    'Start it with --security-opt systempaths=unconfined (Docker) or --security-opt unmask=ALL (Podman).',
];

let users: Promise<string[]> | undefined;

export async function confining({
  writable,
  readOnly,
  hidden = [],
  substitutes = {},
  hasNetwork,
}: Confinement): Promise<string[]> {
  const bubblewrap = await findBubblewrap();
  const view = {
    writable: [...writable, ...Object.keys(substitutes)],
    readable: [...runtimePaths(), ...SETTINGS, packagePath('dist'), packagePath('package.json'), ...readOnly],
    hidden: [...privateFolders(), GLOBAL_NPM_SETTINGS, ...hidden],
    temporary: TEMPORARY,
  };
  users ??= usersOptions(makeScratchFolder(), '/tmp');
  return [
    ...[bubblewrap, ...ISOLATION, ...(hasNetwork ? [] : ['--unshare-net']), '--hostname', 'localhost'],
    ...['--proc', '/proc', '--dev', '/dev', ...planMounts(view, substitutes).options, ...(await users)],
    ...['--remount-ro', '/dev', '--remount-ro', '/', '--chdir', '/', '--'],
  ];
}

export async function findBubblewrap(): Promise<string> {
  const path = await which('bwrap', { path: searchPath(), nothrow: true });
  if (!path) throw cannotConfine(`Bubblewrap was not found. Get it with: ${SYSTEM_TOOLS.bwrap.install}`);
  return path;
}

export function cannotConfine(cause: string): InputError {
  const lines = [
    `the sandbox does not start: ${cause}`,
    ...[NO_PROCFS, NO_NAMESPACES].flatMap(([sign, remedy]) => (sign.test(cause) ? remedy : [])),
    'With --no-sandbox it is left out, and the code under test can then reach all your files and the network.',
  ];
  return new InputError(lines.join('\n'));
}
