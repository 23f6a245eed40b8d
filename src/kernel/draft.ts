import { mkdir, readdir, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { codeOf, InputError } from '../system/errors.ts';
import { isWithin, readInputFile } from '../system/files.ts';

export type Files = Record<string, string | Uint8Array>;

/** The folder in which an Agent works. It has no Git history and no way to the store. */
export class Draft {
  private constructor(readonly folder: string) {}

  /**
   * Opens the draft of one Episode, and removes those of its Trajectory's earlier ones. An Episode that has worked
   * on this node before finds its files as it left them, except that `reserved` ones are put back.
   */
  static async open(trajectoryFolder: string, episode: string, kernel: Uint8Array, reserved: Files): Promise<Draft> {
    await mkdir(trajectoryFolder, { recursive: true, mode: 0o700 });
    const names = await readdir(trajectoryFolder);
    for (const name of names) if (name !== episode) await remove(join(trajectoryFolder, name));

    const folder = join(trajectoryFolder, episode);
    if (!names.includes(episode)) {
      await mkdir(`${folder}.new/scratch`, { recursive: true });
      await writeFile(`${folder}.new/kernel.py`, kernel);
      await rename(`${folder}.new`, folder);
    }
    const draft = new Draft(await realpath(folder));
    for (const [path, contents] of Object.entries(reserved)) await draft.#restore(path, contents);
    return draft;
  }

  async read(path: string): Promise<Buffer> {
    const real = await realpath(resolve(this.folder, path)).catch((error: unknown) => {
      throw new InputError(`${path} ${codeOf(error) === 'ENOENT' ? 'does not exist' : 'cannot be read'} in the draft`);
    });
    if (!isWithin(this.folder, real)) throw new InputError(`${path} is outside the draft`);
    return readInputFile(real, 'the file').catch((error: unknown) => {
      throw error instanceof InputError ? new InputError(error.message.replace(real, () => path)) : error;
    });
  }

  /** The file at `path`, or all that are in that folder, by their paths in the draft. */
  async filesAt(path: string): Promise<string[]> {
    const target = resolve(this.folder, path);
    const real = await realpath(target).catch(() => target);
    if (![target, real].every((each) => isWithin(this.folder, each) || each === this.folder)) {
      throw new InputError(`${path} is outside the draft`);
    }
    const entries = await readdir(target, { recursive: true, withFileTypes: true }).catch(() => null);
    const files = entries?.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
    return (files ?? [target])
      .map((file) => relative(this.folder, file))
      .filter((file) => !file.includes('__pycache__'));
  }

  /** The path in the draft of the file that `word` names, if it names one. */
  async fileNamed(word: string): Promise<string | null> {
    const target = resolve(this.folder, word);
    const isFile = isWithin(this.folder, target) && (await stat(target).catch(() => null))?.isFile();
    return isFile ? relative(this.folder, target) : null;
  }

  /** The plain form of a path. Throws unless it is in scratch/. */
  inScratch(path: string): string {
    const target = resolve(this.folder, path);
    if (!isWithin(join(this.folder, 'scratch'), target)) throw new InputError(`${path} must be a file in scratch/`);
    return relative(this.folder, target);
  }

  async writeScratch(path: string, contents: Uint8Array): Promise<void> {
    const target = join(this.folder, this.inScratch(path));
    try {
      await this.#makeFolders(target);
      await rm(target, { force: true });
      await writeFile(target, contents, { flag: 'wx' });
    } catch (error) {
      throw error instanceof InputError ? error : new InputError(`${path} cannot be written (${codeOf(error)})`);
    }
  }

  async #restore(path: string, contents: string | Uint8Array): Promise<void> {
    const target = join(this.folder, path);
    // Whatever the Agent has put in the way, a link or a file for a folder, is replaced.
    await this.#makeFolders(target).catch(async () => {
      await remove(dirname(target));
      await this.#makeFolders(target);
    });
    await remove(target);
    await writeFile(target, contents, { flag: 'wx' });
  }

  /** One level at a time, so that a link cannot lead out of the draft. */
  async #makeFolders(target: string): Promise<void> {
    let folder = this.folder;
    for (const name of relative(this.folder, target).split(sep).slice(0, -1)) {
      folder = join(folder, name);
      await mkdir(folder, { recursive: true });
      if ((await realpath(folder)) !== folder) throw new InputError(`${relative(this.folder, folder)} is a link`);
    }
  }
}

function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true });
}
