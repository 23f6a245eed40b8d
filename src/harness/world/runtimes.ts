// The languages that are installed for the operator, and so can be used in a Box.
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join } from 'node:path';
import which from 'which';
import { nodePaths } from '../../agent/sandbox/view.ts';
import { isWithin } from '../../system/files.ts';
import { pythonPaths, SYSTEM_PROGRAMS } from '../../system/mounts.ts';

const PROGRAMS = [
  ...['node', 'npm', 'pnpm', 'yarn', 'bun', 'deno', 'python3', 'python', 'uv', 'poetry', 'pyenv'],
  ...['go', 'java', 'mvn', 'gradle', 'cargo', 'ruby', 'php'],
];

/** What is shown of an installation. Beside these there may be credentials, as in ~/.cargo, or data, as in ~/.local. */
const PARTS = [
  ...['bin', 'lib', 'lib64', 'libexec', 'include', 'ssl', 'pyvenv.cfg'],
  ...['shims', 'versions', 'version', 'plugins', 'pyenv.d'],
  ...['pkg', 'go.env', 'VERSION', 'boot', 'conf', 'jmods', 'release'],
];

let known: { path: string | undefined; visible: string[] } | undefined;

function searchFolders(): string[] {
  return (process.env.PATH ?? '').split(':').filter(isAbsolute);
}

function rustupHome(): string {
  return process.env.RUSTUP_HOME ?? join(homedir(), '.rustup');
}

/** It starts no program and searches no tree. */
export function runtimePaths(): string[] {
  if (known && known.path === process.env.PATH) return known.visible;
  const programs = searchFolders().flatMap((folder) => PROGRAMS.map((name) => join(folder, name)).filter(existsSync));
  const javaSettings = readdirSync('/etc').flatMap((name) => (name.startsWith('java') ? `/etc/${name}` : []));
  const visible = [
    ...[...SYSTEM_PROGRAMS, ...nodePaths(), ...javaSettings, '/etc/maven/m2.conf', '/etc/maven/logging', rustupHome()],
    join(homedir(), '.local/share/uv/python'),
    ...[process.execPath, ...programs].flatMap((program) => [program, realpathSync(program)]).flatMap(installationOf),
  ];
  known = { path: process.env.PATH, visible: [...new Set(visible)] };
  return known.visible;
}

function installationOf(program: string): string[] {
  const prefix = dirname(dirname(program));
  const isInstallation = ['bin', 'shims'].includes(basename(dirname(program))) && !['/', homedir()].includes(prefix);
  if (!isInstallation || SYSTEM_PROGRAMS.some((folder) => isWithin(folder, program))) return [program];
  const settings = join(prefix, 'pyvenv.cfg');
  const base = existsSync(settings) ? /^home *= *(.+)$/m.exec(readFileSync(settings, 'utf8'))?.[1] : undefined;
  const parts = basename(program) === 'go' ? [...PARTS, 'src'] : PARTS;
  return [...parts.map((part) => join(prefix, part)), ...(base ? PARTS.map((part) => join(dirname(base), part)) : [])];
}

export function searchPathInside(): string {
  return [...new Set([...searchFolders(), dirname(process.execPath)])].join(':');
}

/** The variables by which programs find their languages. */
export async function runtimeEnvironment(): Promise<Record<string, string>> {
  const { JAVA_HOME, PYENV_VERSION } = process.env;
  const PATH = [...(await pythonBehindShim()), searchPathInside()].join(':');
  return { PATH, RUSTUP_HOME: rustupHome(), ...(JAVA_HOME && { JAVA_HOME }), ...(PYENV_VERSION && { PYENV_VERSION }) };
}

/** A version manager's shim slows every start, and its `pip` fails where the shims are read-only. */
async function pythonBehindShim(): Promise<string[]> {
  const python = await which('python3', { nothrow: true });
  if (!python || basename(dirname(python)) !== 'shims') return [];
  const { PATH = '', PYENV_VERSION = '' } = process.env;
  const [real] = await pythonPaths(python, { PATH, PYENV_VERSION, HOME: homedir() }).catch(() => []);
  return real && !SYSTEM_PROGRAMS.some((folder) => isWithin(folder, real)) ? [dirname(real)] : [];
}
