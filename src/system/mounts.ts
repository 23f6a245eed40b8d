// Turns what a confined program may see into Bubblewrap's options. Whatever is not named does not exist for it.
import { existsSync, lstatSync, readlinkSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { isWithin } from './files.ts';
import { runGuarded } from './guardian.ts';

export const SYSTEM_PROGRAMS = [
  ...['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/opt', '/nix/store'],
  ...['/etc/alternatives', '/etc/ld.so.cache', '/etc/ld.so.conf', '/etc/ld.so.conf.d'],
];

const PYTHON_PATHS = 'import sys; print(sys.executable, sys.prefix, sys.base_prefix, *sys.path, sep="\\n")';

export async function pythonPaths(python: string, env: Record<string, string>): Promise<string[]> {
  return (await runGuarded(python, ['-c', PYTHON_PATHS], { env, cwd: '/' })).split('\n');
}

/** The innermost of the paths that hold a file decides. Of two equal paths, the one that is later here does. */
export type View = {
  writable?: string[];
  readable: string[];
  hidden: string[];
  /** Writable, empty at first, and gone at the end. */
  temporary?: string[];
};

type Access = keyof View;
type Mounts = Map<string, Access>;
type Links = Map<string, string>;

export type MountPlan = {
  options: string[];
  /** Hidden paths that would be seen, but cannot be covered because they have not been made yet. */
  uncovered: string[];
  shows(path: string): boolean;
};

/** `substitutes` gives, for a writable real path, the folder that is shown in its place. */
export function planMounts(
  { writable = [], readable, hidden, temporary = [] }: View,
  substitutes: Record<string, string> = {},
): MountPlan {
  // Only real paths are mounted, or a hidden folder could be reached by another spelling of its parent.
  const links: Links = new Map();
  const wanted: Mounts = new Map();
  for (const path of writable) wanted.set(follow(path, links), 'writable');
  for (const path of readable.filter(isAbsolute).filter(existsSync)) wanted.set(follow(path, links), 'readable');
  for (const path of ['/', ...hidden]) wanted.set(follow(resolve(path)), 'hidden');
  for (const path of temporary) wanted.set(path, 'temporary');

  const changes = [...wanted].filter(([path, access]) => {
    const outside = accessAround(path, wanted);
    return access === 'hidden' ? isShown(outside) : access !== outside;
  });
  const isUncovered = ([path, access]: [string, Access]): boolean => access === 'hidden' && !existsSync(path);
  const mounts: Mounts = new Map(changes.filter((change) => !isUncovered(change)));
  const missingLinks = [...links].filter(([path]) => !isShown(accessAround(path, mounts)));
  for (const path of [...mounts.keys(), ...missingLinks.map(([path]) => path)]) pinParents(path, mounts);

  const outermostFirst = [...mounts].sort(([a], [b]) => a.length - b.length);
  const covers = outermostFirst.filter(([path, access]) => access === 'hidden' && statSync(path).isDirectory());
  return {
    options: [
      ...outermostFirst.flatMap(([path, access]) => optionsFor(path, access, substitutes)),
      ...missingLinks.flatMap(([path, target]) => ['--symlink', target, path]),
      ...covers.flatMap(([path]) => ['--remount-ro', path]),
    ],
    uncovered: changes.filter(isUncovered).map(([path]) => path),
    shows: (path) => isShown(wanted.get(follow(path)) ?? accessAround(follow(path), wanted)),
  };
}

/** Where an absolute path leads, though its end may not exist. The symbolic links on the way are added to `links`. */
export function follow(path: string, links: Links = new Map()): string {
  return path.split('/').reduce((folder, name) => {
    const next = join(folder, name);
    if (!existsSync(next) || !lstatSync(next).isSymbolicLink()) return next;
    const target = readlinkSync(next);
    links.set(next, target);
    return follow(isAbsolute(target) ? target : `${folder}/${target}`, links);
  }, '/');
}

function isShown(access: Access): boolean {
  return access === 'readable' || access === 'writable';
}

function parentsOf(path: string): string[] {
  return isWithin('/', path) ? [...parentsOf(dirname(path)), dirname(path)] : [];
}

function accessAround(path: string, mounts: Mounts): Access {
  return parentsOf(path).reduce<Access>((access, parent) => mounts.get(parent) ?? access, 'hidden');
}

/** A mount point cannot be renamed, but an ordinary folder above it can, which would free its path for another file. */
function pinParents(path: string, mounts: Mounts): void {
  for (const parent of parentsOf(path).filter((parent) => !mounts.has(parent))) {
    const access = accessAround(parent, mounts);
    if (access === 'writable') mounts.set(parent, 'writable');
    if (access === 'temporary') mounts.set(parent, 'hidden');
  }
}

function sourceOf(path: string, substitutes: Record<string, string>): string {
  const found = Object.entries(substitutes).find(([place]) => place === path || isWithin(place, path));
  return found ? join(found[1], relative(found[0], path)) : path;
}

function optionsFor(path: string, access: Access, substitutes: Record<string, string>): string[] {
  if (access === 'writable') return ['--bind', sourceOf(path, substitutes), path];
  if (access === 'readable') return ['--ro-bind', path, path];
  return access === 'temporary' || statSync(path).isDirectory() ? ['--tmpfs', path] : ['--ro-bind', '/dev/null', path];
}
