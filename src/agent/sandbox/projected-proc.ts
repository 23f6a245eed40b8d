// Stands in for /proc in containers that forbid a fresh procfs.
import { once } from 'node:events';
import { createReadStream, existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import which from 'which';
import { InputError } from '../../system/errors.ts';
import { makeScratchFolder, runGuarded, spawnGuarded } from '../../system/guardian.ts';
import { packagePath } from '../../system/paths.ts';

/** Bubblewrap's options for /proc, and what ends whatever serves it. */
export type Proc = { options: string[]; close(): Promise<void> };

const SOURCES = ['proc-shim.c', 'fd-namer.c'];
const SHIM_INSIDE = '/proc/assay/shim.so';
const STATISTICS = ['/proc/cpuinfo', '/proc/meminfo', '/proc/stat'];

const NEEDS = {
  source: "its C source, which is missing from Assay's src/agent/sandbox. Install Assay again.",
  compiler: 'a C compiler, and cc is not on the PATH. Get it with: sudo apt-get install gcc libc6-dev',
  headers: "the C library's headers, and cc could not build with them. Get them with: sudo apt-get install libc6-dev",
  storage: 'temporary storage in which programs can be written and run. Set TMPDIR to such a folder.',
};

function lack(need: keyof typeof NEEDS): InputError {
  return new InputError(`proc_mode "projected" needs ${NEEDS[need]}`);
}

/** Returns the folder that holds the compiled shim. It lasts as long as this process. */
export async function buildShim(): Promise<string> {
  const [shim = '', namer = ''] = SOURCES.map((name) => packagePath('src/agent/sandbox', name));
  if (![shim, namer].every(existsSync)) throw lack('source');
  const compiler = await which('cc', { nothrow: true });
  if (!compiler) throw lack('compiler');
  const cwd = await makeBuildFolder().catch(() => Promise.reject(lack('storage')));
  const compile = (...args: string[]): Promise<string> =>
    runGuarded(compiler, ['-O2', ...args], { cwd, env: { PATH: process.env.PATH, TMPDIR: cwd } });
  await Promise.all([compile('-shared', '-fPIC', shim, '-o', 'shim.so'), compile(namer, '-o', 'fd-namer')]).catch(() =>
    Promise.reject(lack('headers')),
  );
  return cwd;
}

async function makeBuildFolder(): Promise<string> {
  const folder = makeScratchFolder();
  // Unlike LD_PRELOAD, this file reaches programs that are started with an emptied environment.
  await writeFile(join(folder, 'ld.so.preload'), `${SHIM_INSIDE}\n`);
  return folder;
}

/** What Linux really runs for a program, which for a script is its interpreter. */
export async function executableOf(program: string, path: string | undefined): Promise<string> {
  const start = await text(createReadStream(program, { end: 255 }));
  const interpreter = /^#! *(?:\S*\/env +(?:-S +)?)?(\S+)/.exec(start)?.[1];
  return (interpreter && (await which(interpreter, { path, nothrow: true }))) || program;
}

/** `program` is what /proc/self/exe leads to for callers that the shim does not reach. `scratch` is this sandbox's. */
export async function projectProc(build: string, program: string, scratch: string): Promise<Proc> {
  const { subprocess, killTree } = spawnGuarded(join(build, 'fd-namer'), [], { cwd: scratch, stdin: 'ignore' });
  const isListening = await Promise.race([once(subprocess.stdout, 'data').then(Boolean), subprocess.then(() => false)]);
  if (!isListening) throw lack('storage');
  return {
    options: [
      ...['--symlink', program, '/proc/self/exe'],
      ...['--ro-bind', join(build, 'shim.so'), SHIM_INSIDE],
      ...['--ro-bind', join(build, 'ld.so.preload'), '/etc/ld.so.preload'],
      ...['--ro-bind', join(scratch, 'fd-namer'), '/proc/assay/fd-namer'],
      ...STATISTICS.flatMap((path) => ['--ro-bind-try', path, path]),
    ],
    close: killTree,
  };
}
