import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import which from 'which';
import { messageOf } from '../errors.ts';
import { makeScratchFolder } from '../guardian.ts';
import { unpackDebianPackage } from './debian-package.ts';
import { keepProgram, type Report, searchPath } from './supply.ts';

export function findBubblewrap(): Promise<string | null> {
  return which('bwrap', { path: searchPath(), nothrow: true });
}

/** Assay works without it, so a failure is only reported. */
export async function trySupplyingBubblewrap(report: Report): Promise<void> {
  if (await findBubblewrap()) return;
  const system = await readFile('/etc/os-release', 'utf8').catch(() => '');
  const release = /^ID=debian$/m.test(system) && /^VERSION_CODENAME=(\w+)$/m.exec(system)?.[1];
  if (!release) return;
  report("Unpacking Debian's Bubblewrap, which confines kernels. This happens once.");
  await unpackDebianPackage('bubblewrap', release, makeScratchFolder())
    .then((root) => keepProgram(join(root, 'usr/bin/bwrap')))
    .catch((error: unknown) => report(`That failed: ${messageOf(error)}`));
}
