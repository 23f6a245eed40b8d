import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InfrastructureError } from '../errors.ts';
import { runGuarded } from '../guardian.ts';

const KEYRING = '/usr/share/keyrings/debian-archive-keyring.gpg';

/**
 * Unpacks a signed package of another Debian release inside `folder`, from the mirror that this machine uses.
 * It needs no root and leaves the system's package state alone. Returns the root of the unpacked files.
 */
export async function unpackDebianPackage(name: string, release: string, folder: string): Promise<string> {
  const mirrors = await runGuarded('apt-get', ['indextargets', '--no-release-info', '--format', '$(REPO_URI)']);
  const mirror = mirrors.split('\n').find((uri) => /\/debian(\.list)?\/?$/.test(uri));
  if (!mirror) throw new InfrastructureError('apt has no Debian mirror among its sources');

  await mkdir(join(folder, 'lists/partial'), { recursive: true });
  await writeFile(join(folder, 'sources.list'), `deb [signed-by=${KEYRING}] ${mirror} ${release} main\n`);
  const privateState = [
    `Dir::Etc::SourceList=${join(folder, 'sources.list')}`,
    'Dir::Etc::SourceParts=-',
    `Dir::State::Lists=${join(folder, 'lists')}`,
    'Dir::State::Status=/dev/null',
    `Dir::Cache=${folder}`,
    'Acquire::Languages=none',
  ].flatMap((option) => ['-o', option]);
  await runGuarded('apt-get', [...privateState, 'update']);
  await runGuarded('apt-get', [...privateState, 'download', name], { cwd: folder });

  const archives = (await readdir(folder)).filter((file) => file.endsWith('.deb'));
  await runGuarded('dpkg-deb', ['--extract', ...archives, 'root'], { cwd: folder });
  return join(folder, 'root');
}
