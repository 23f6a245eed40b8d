import { join } from 'node:path';
import satisfies from 'semver/functions/satisfies.js';
import which from 'which';
import { InputError, messageOf } from '../errors.ts';
import { makeScratchFolder, runGuarded } from '../guardian.ts';
import { cachePath } from '../paths.ts';
import { unpackDebianPackage } from './debian-package.ts';
import { keepProgram, type Program, type Report, searchPath, supply } from './supply.ts';

/** Older servers cannot sync every write, and on a cluster their compare-and-set does not fence. */
export const OLDEST_NATS_SERVER = '2.10.27';
const GO_MODULE = 'github.com/nats-io/nats-server/v2@v2.15.3';

export function isRecentNatsServer(version: string): boolean {
  return satisfies(version, `>=${OLDEST_NATS_SERVER}`, { includePrerelease: true });
}

export async function findNatsServer(): Promise<Program | null> {
  for (const candidate of (await which('nats-server', { path: searchPath(), all: true, nothrow: true })) ?? []) {
    const program = await probe(candidate);
    if (program) return program;
  }
  return null;
}

export function supplyNatsServer(report: Report): Promise<Program> {
  return supply('nats-server', findNatsServer, () => install(report));
}

async function probe(path: string): Promise<Program | null> {
  const version = /v(\d\S*)/.exec(await runGuarded(path, ['--version']).catch(() => ''))?.[1];
  return version && isRecentNatsServer(version) ? { path, version } : null;
}

async function buildWithGo(folder: string): Promise<string> {
  await runGuarded('go', ['install', GO_MODULE], { cwd: folder, env: { ...process.env, GOBIN: folder } });
  return join(folder, 'nats-server');
}

async function takeFromDebian(folder: string): Promise<string> {
  return join(await unpackDebianPackage('nats-server', 'trixie', folder), 'usr/sbin/nats-server');
}

async function install(report: Report): Promise<Program> {
  const routes = [
    { tool: 'go', doing: 'Building nats-server with Go', obtain: buildWithGo },
    { tool: 'apt-get', doing: "Unpacking Debian 13's nats-server", obtain: takeFromDebian },
  ];
  const failures: string[] = [];
  for (const { tool, doing, obtain } of routes) {
    if (!(await which(tool, { nothrow: true }))) continue;
    report(`${doing} into ${cachePath('bin')}. This happens once.`);
    try {
      const program = await probe(await obtain(makeScratchFolder()));
      if (program) return { ...program, path: await keepProgram(program.path) };
      failures.push(`${doing} gave no usable server.`);
    } catch (error) {
      failures.push(`${doing} failed: ${messageOf(error)}`);
    }
  }
  const advice = `nats-server ${OLDEST_NATS_SERVER} or newer is needed. Put one on the PATH, or install Go (sudo apt-get install golang-go) and run: assay setup`;
  throw new InputError([advice, ...failures].join('\n'));
}
