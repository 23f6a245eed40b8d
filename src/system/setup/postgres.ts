import { existsSync } from 'node:fs';
import { readdir, realpath, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import which from 'which';
import { InputError, messageOf } from '../errors.ts';
import { runGuarded } from '../guardian.ts';
import { cachePath } from '../paths.ts';
import { type Program, type Report, searchPath, supply } from './supply.ts';

/** The first that lets an ordinary role be granted one setting, which resets need. */
const OLDEST_POSTGRES = 15;
const CONDA_PACKAGE = 'postgresql=17';
const DEBIAN_FOLDER = '/usr/lib/postgresql';

export const INSTALL_POSTGRES = 'sudo apt-get install postgresql';

/** The server. Its other programs lie beside it. */
export async function findPostgres(): Promise<Program | null> {
  const versions = (await readdir(DEBIAN_FOLDER).catch(() => [])).sort((a, b) => Number(b) - Number(a));
  const candidates = [
    ...((await which('postgres', { path: searchPath(), all: true, nothrow: true })) ?? []),
    ...versions.map((version) => join(DEBIAN_FOLDER, version, 'bin/postgres')),
    ...(existsSync(cachePath('postgres/complete')) ? [cachePath('postgres/bin/postgres')] : []),
  ];
  for (const candidate of candidates) {
    const program = await probe(candidate).catch(() => null);
    if (program) return program;
  }
  return null;
}

export function supplyPostgres(report: Report): Promise<Program> {
  return supply('postgres', findPostgres, () => installPostgres(report));
}

async function probe(candidate: string): Promise<Program | null> {
  const path = await realpath(candidate);
  const version = /\d+(\.\d+)?/.exec(await runGuarded(path, ['--version']))?.[0] ?? '0';
  return Number(version) >= OLDEST_POSTGRES && existsSync(join(dirname(path), 'initdb')) ? { path, version } : null;
}

export async function installPostgres(report: Report): Promise<Program> {
  const advice = `PostgreSQL ${OLDEST_POSTGRES} or newer is needed. Put its server on the PATH, or run: ${INSTALL_POSTGRES}`;
  const installers = await Promise.all(['micromamba', 'mamba', 'conda'].map((name) => which(name, { nothrow: true })));
  const installer = installers.find((path) => path);
  if (!installer) throw new InputError(advice);

  const folder = cachePath('postgres');
  report(`Installing conda-forge's PostgreSQL in ${folder}. This happens once.`);
  await rm(folder, { recursive: true, force: true });
  const create = ['create', '--yes', '--prefix', folder, '--override-channels', '--channel', 'conda-forge'];
  const program = await runGuarded(installer, [...create, CONDA_PACKAGE])
    .then(() => probe(join(folder, 'bin/postgres')))
    .catch((error: unknown) => Promise.reject(new InputError(`${advice}\n${messageOf(error)}`)));
  if (!program) throw new InputError(advice);
  await writeFile(join(folder, 'complete'), '');
  return program;
}
