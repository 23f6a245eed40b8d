import { mkdir, realpath, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { codeOf, InputError } from '../system/errors.ts';
import { decodeText, isWithin, readInputFile } from '../system/files.ts';
import { spawnGuarded } from '../system/guardian.ts';
import { CONFINED_FOLDER } from './confinement.ts';
import type { Command, Executed } from './device.ts';
import { kernelEnvironment } from './environment.ts';

const OUTPUT_KEPT_BYTES = 2 ** 23;
/** If memory runs out, Linux should kill the command before any other process. */
const FIRST_TO_GO = 'echo 1000 2>/dev/null >/proc/self/oom_score_adj; exec "$@"';

export type Place = { folder: string; confinement: string[]; environment: Record<string, string> };

export async function runCommand(command: Command, place: Place, signal: AbortSignal): Promise<Executed> {
  const { folder, confinement } = place;
  await mkdir(join(folder, 'tmp'));
  for (const [path, contents] of Object.entries(command.files)) await put(folder, path, contents);

  // The command's own variables are set inside, where one such as LD_PRELOAD cannot reach Bubblewrap.
  const variables = Object.entries(command.environment).map(([name, value]) => `${name}=${value}`);
  const [program = '', ...args] = [
    ...confinement,
    'sh',
    '-c',
    FIRST_TO_GO,
    'sh',
    'env',
    '--',
    ...variables,
    ...command.argv,
  ];
  const env = { ...place.environment, ...kernelEnvironment(confinement.length ? CONFINED_FOLDER : folder) };
  const { subprocess, killTree } = spawnGuarded(program, args, { cwd: folder, env, stdin: 'ignore', buffer: false });
  const outputs = Promise.all([keepEnd(subprocess.stdout), keepEnd(subprocess.stderr)]);
  const late = AbortSignal.timeout(Math.ceil(command.seconds * 1_000));
  for (const reason of [signal, late]) reason.addEventListener('abort', killTree);
  subprocess.once('exit', killTree);
  const [{ exitCode }, [stdout, stderr]] = await Promise.all([subprocess, outputs]);
  for (const reason of [signal, late]) reason.removeEventListener('abort', killTree);
  signal.throwIfAborted();

  const collected = await Promise.all(command.collect.map((path) => take(folder, path)));
  return {
    exitCode: late.aborted ? null : (exitCode ?? null),
    timedOut: late.aborted,
    stdout: decodeText(stdout),
    stderr: decodeText(stderr),
    truncated: Math.max(stdout.length, stderr.length) === OUTPUT_KEPT_BYTES,
    files: Object.fromEntries(collected.flat()),
  };
}

async function put(folder: string, path: string, contents: string | Uint8Array): Promise<void> {
  const target = resolve(folder, path);
  if (!isWithin(folder, target)) throw new InputError(`${path} is outside the command's folder`);
  await mkdir(dirname(target), { recursive: true })
    .then(() => writeFile(target, contents))
    .catch((error: unknown) => {
      throw new InputError(`${path} cannot be written (${codeOf(error)})`);
    });
}

/** The command may have left a link to somewhere that it could not read itself. */
async function take(folder: string, path: string): Promise<[string, Uint8Array][]> {
  const real = await realpath(resolve(folder, path)).catch(() => '');
  if (!isWithin(await realpath(folder), real)) return [];
  const contents = await readInputFile(real, 'the file').catch(() => null);
  return contents ? [[path, contents]] : [];
}

async function keepEnd(stream: Readable): Promise<Buffer> {
  let [chunks, size]: [Buffer[], number] = [[], 0];
  const end = (): Buffer => Buffer.concat(chunks).subarray(-OUTPUT_KEPT_BYTES);
  for await (const chunk of stream) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > 2 * OUTPUT_KEPT_BYTES) [chunks, size] = [[end()], OUTPUT_KEPT_BYTES];
  }
  return end();
}
