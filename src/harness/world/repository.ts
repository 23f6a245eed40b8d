// What is taken from a user's repository, which is only ever read.
import { createHash } from 'node:crypto';
import { createReadStream, lstatSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { digestOf } from '../../system/digest.ts';
import { codeOf, InputError, messageOf } from '../../system/errors.ts';
import { isWithin, MAX_FILE_BYTES } from '../../system/files.ts';
import { makeScratchFolder } from '../../system/guardian.ts';
import { follow } from '../../system/mounts.ts';
import { cachePath } from '../../system/paths.ts';
import { isCredentialName, withoutCredentials } from './credentials.ts';
import { copyEntries, type Entry } from './entries.ts';

/** `installed` are the folders of installed packages, which are neither copied nor digested. */
export type Survey = { root: string; entries: Entry[]; installed: string[]; digest: string };

const NEVER_TAKEN = /^\.(git|hg|svn|jj|assay|suite|DS_Store)$|^__pycache__$/;
/** What a run writes beside its .suite, in a folder that may also hold the agent's own files. */
export const RESULTS = ['result.json', 'junit.xml', 'receipts'];
const BUNDLE_PARTS = [
  ...['contract.json', 'world.json', 'transport.json', 'sub_goals.json', 'seal.json'],
  ...['world', 'checks', 'scenarios', 'recordings'],
];

/** A private copy without .env files, other credentials or Git metadata. `digest` covers what was copied. */
export async function copyRepository(path: string): Promise<{ folder: string; digest: string }> {
  const { root, entries, digest } = await surveyRepository(path);
  const folder = makeScratchFolder();
  await copyEntries(root, entries, folder);
  return { folder, digest };
}

export async function digestOfRepository(path: string): Promise<string> {
  return (await surveyRepository(path)).digest;
}

export async function surveyRepository(path: string): Promise<Survey> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory())
    throw new InputError(`the repository ${path} ${stats ? 'is not a folder' : 'does not exist'}`);
  const root = realpathSync(path);
  const survey: Survey = { root, entries: [], installed: [], digest: '' };
  const hash = createHash('sha256');

  const visit = async (folder: string, names: string[]): Promise<void> => {
    await breathe();
    const results = names.includes('.suite') ? RESULTS : [];
    for (const name of names.filter((name) => !NEVER_TAKEN.test(name) && !results.includes(name)).sort()) {
      const path = join(folder, name);
      const stats = lstatSync(join(root, path));
      const inside = stats.isDirectory() ? readdirSync(join(root, path)) : [];
      if (stats.isDirectory() && isInstalled(name, inside)) survey.installed.push(path);
      else if (isCredentialName(name) || isAssays(join(root, path), inside) || isCache(inside)) continue;
      else if (stats.isDirectory()) {
        // Not digested, since Git keeps no empty folder.
        survey.entries.push({ path, kind: 'folder' });
        await visit(path, inside);
      } else if (stats.isSymbolicLink()) takeLink(path);
      else if (stats.isFile()) await takeFile(path, name, stats.size, Boolean(stats.mode & 0o100));
    }
  };

  const takeLink = (path: string): void => {
    const end = follow(join(root, path));
    if (end !== root && !isWithin(root, end)) return;
    const target = relative(dirname(join(root, path)), end) || '.';
    survey.entries.push({ path, kind: 'link', target });
    hash.update(JSON.stringify([path, target]));
  };

  const takeFile = async (path: string, name: string, size: number, isProgram: boolean): Promise<void> => {
    const original = size > MAX_FILE_BYTES ? undefined : readFileSync(join(root, path));
    const contents = original && withoutCredentials(name, original);
    if (contents === null) return;
    survey.entries.push({ path, kind: 'file', ...(contents !== original && { contents }) });
    hash.update(JSON.stringify([path, isProgram, contents?.length ?? size]));
    for await (const chunk of contents ? [contents] : createReadStream(join(root, path))) hash.update(chunk);
  };

  try {
    const names = readdirSync(root);
    await visit('', isBundle(names) ? names.filter((name) => !BUNDLE_PARTS.includes(name)) : names);
  } catch (error) {
    throw codeOf(error) ? new InputError(`the repository ${path} cannot be read: ${messageOf(error)}`) : error;
  }
  return { ...survey, digest: digestOf(hash.digest()) };
}

/** A project that is also its own virtual environment is taken file by file, so that its credentials stay behind. */
function isInstalled(name: string, inside: string[]): boolean {
  return name === 'node_modules' || (inside.includes('pyvenv.cfg') && !inside.some(isCredentialName));
}

function isCache(inside: string[]): boolean {
  return inside.includes('CACHEDIR.TAG');
}

function isBundle(inside: string[]): boolean {
  return inside.includes('contract.json') && inside.includes('world.json');
}

/** Bundles and results hold the answers, and change without the agent changing. */
function isAssays(path: string, inside: string[]): boolean {
  return isBundle(inside) || inside.includes('.assay') || path === cachePath();
}
