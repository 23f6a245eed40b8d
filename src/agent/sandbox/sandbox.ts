// Runs a coding agent in Bubblewrap. It keeps the network, which its model and the Tool Runtime are on.
import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import which from 'which';
import { allowedEnvironment } from '../../system/environment.ts';
import { InputError } from '../../system/errors.ts';
import { isWithin } from '../../system/files.ts';
import { makeScratchFolder, spawnGuarded } from '../../system/guardian.ts';
import { follow } from '../../system/mounts.ts';
import { searchPath } from '../../system/setup/supply.ts';
import { SYSTEM_TOOLS } from '../../system/setup/system-tools.ts';
import { buildShim, executableOf, type Proc, projectProc } from './projected-proc.ts';
import { type Enclosure, findInstalled, mountOptions } from './view.ts';

export type { Enclosure };

export type SandboxOptions = {
  bwrap_executable: string;
  read_only_paths: string[];
  proc_mode: 'private' | 'projected';
};

export type Confined = {
  command: string[];
  environment: Record<string, string>;
  close(): Promise<void>;
};

export const ISOLATION = [
  ...['--unshare-user', '--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try'],
  ...['--cap-drop', 'ALL', '--new-session', '--die-with-parent'],
];

/** Bubblewrap's complaint, and the remedy. */
export const NO_NAMESPACES: [RegExp, string] = [
  /namespace|uid map|make \/ slave|pivot_root/i,
  'User namespaces, or mounts in them, are forbidden here. Allow them in the sysctls user.max_user_namespaces, ' +
    "kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns, or in the container's " +
    'seccomp and AppArmor profiles.',
];

const REMEDIES: [RegExp, string][] = [
  [
    /mount proc/i,
    'This container forbids a fresh procfs. Give the agent "sandbox": "bwrap" and "proc_mode": "projected" in a --patch file.',
  ],
  NO_NAMESPACES,
  [
    /shared librar/,
    'Name the folder of that library in read_only_paths and, with "proc_mode": "projected", in LD_LIBRARY_PATH too.',
  ],
];

function withProfileRemedy(cause: string): InputError {
  const remedy = REMEDIES.find(([sign]) => sign.test(cause))?.[1] ?? '';
  return new InputError(`the Agent's sandbox does not start: ${cause}\n${remedy}`.trim());
}

/** The machine's own list would name the operator's home, and may lack a user who comes from a directory service. */
export async function usersOptions(scratch: string, home: string): Promise<string[]> {
  const user = ['agent', 'x', process.getuid?.(), process.getgid?.(), '', home, '/bin/bash'];
  await writeFile(join(scratch, 'passwd'), `${user.join(':')}\n`);
  return ['--ro-bind', join(scratch, 'passwd'), '/etc/passwd'];
}

export class Sandbox {
  private readonly options: SandboxOptions;
  private readonly python: string | null;
  private installed: string[] | undefined;
  private shim: string | undefined;

  /** `python` and its libraries are visible inside, as is the Node that runs Assay. */
  constructor(
    options: SandboxOptions,
    python: string | null,
    private readonly objection = withProfileRemedy,
  ) {
    this.options = options;
    this.python = python;
  }

  /** Throws InputError with the cause and the remedy unless a sandbox really starts here. */
  async check(): Promise<void> {
    const folder = makeScratchFolder();
    const enclosure = { folder, home: folder, readOnly: [], hidden: [] };
    const trial = ['/bin/sh', '-c', 'for each; do "$each" --version || exit; done', 'sh', ...this.interpreters];
    const { command, environment, close } = await this.confine(trial, allowedEnvironment(), enclosure);
    const [file = '', ...args] = command;
    const result = await spawnGuarded(file, args, { env: environment, input: '', timeout: 30_000 }).subprocess;
    await Promise.all([close(), rm(folder, { recursive: true })]);
    if (!result.failed) return;
    const cause =
      result.stderr.trim().slice(-1_000) || `${file} ended with ${result.exitCode ?? result.signal ?? result.code}`;
    throw this.objection(cause);
  }

  async confine(command: string[], environment: Record<string, string>, enclosure: Enclosure): Promise<Confined> {
    const bubblewrap = await this.findBubblewrap();
    const extra = this.options.read_only_paths;
    for (const path of extra) {
      if (!isAbsolute(path)) throw new InputError(`read_only_paths names ${path}, which is not an absolute path`);
      if (!existsSync(path)) throw new InputError(`read_only_paths names ${path}, which does not exist`);
    }
    const { folder, home } = enclosure;
    await mkdir(home, { recursive: true });
    const [name = ''] = command;
    const program = resolve(folder, (await which(name, { path: environment.PATH, nothrow: true })) ?? name);
    const readOnly = [...enclosure.readOnly, ...(isWithin(folder, program) ? [] : [program])];
    this.installed ??= await findInstalled(this.python);
    const mounts = await mountOptions(this.installed, extra, environment, { ...enclosure, readOnly });

    const scratch = makeScratchFolder();
    const users = await usersOptions(scratch, home);
    const proc = await this.makeProc(program, environment.PATH, scratch);
    return {
      command: [
        ...[bubblewrap, ...ISOLATION, ...proc.options, '--dev', '/dev', ...mounts],
        ...users,
        ...['--remount-ro', '/dev', '--remount-ro', '/', '--chdir', folder, '--', ...command],
      ],
      environment: this.environmentInside(environment, home),
      close: () => proc.close().then(() => rm(scratch, { recursive: true, force: true })),
    };
  }

  private get interpreters(): string[] {
    return this.python ? [process.execPath, this.python] : [process.execPath];
  }

  private async makeProc(program: string, path: string | undefined, scratch: string): Promise<Proc> {
    if (this.options.proc_mode === 'private') return { options: ['--proc', '/proc'], close: async () => {} };
    this.shim ??= await buildShim();
    return projectProc(this.shim, follow(await executableOf(program, path)), scratch);
  }

  private async findBubblewrap(): Promise<string> {
    const name = this.options.bwrap_executable;
    const path = await which(name, { path: searchPath(), nothrow: true });
    if (path) return path;
    throw new InputError(
      `the Agent's sandbox needs Bubblewrap, and ${name} was not found. ` +
        `Get it with: ${SYSTEM_TOOLS.bwrap.install}, or set bwrap_executable to where it is.`,
    );
  }

  private environmentInside(outside: Record<string, string>, home: string): Record<string, string> {
    const kept = Object.entries(outside).filter(([name, value]) => !name.startsWith('XDG_') || isWithin(home, value));
    // The operator's `node` and `python3` may be a version manager's shims, which are out of sight.
    const programs = [...(outside.PATH ?? '/usr/bin:/bin').split(':'), ...this.interpreters.map(dirname)];
    const PATH = [...new Set(programs)].join(':');
    return { ...Object.fromEntries(kept), PATH, HOME: home, TMPDIR: '/tmp', USER: 'agent', LOGNAME: 'agent' };
  }
}
