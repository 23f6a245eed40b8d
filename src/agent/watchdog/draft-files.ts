import { closeSync, constants, fstatSync, openSync, readSync, realpathSync } from 'node:fs';
import { decodeText, isWithin } from '../../system/files.ts';

const MAX_SCRIPT_BYTES = 2 ** 20;

/** The text of a regular file in the folder, or null. Outside it, a sandboxed Agent may see other files than we do. */
export function readDraftFile(path: string, folder: string): string | null {
  let file: number | undefined;
  try {
    const real = realpathSync.native(path);
    if (!isWithin(realpathSync.native(folder), real)) return null;
    // Without O_NONBLOCK, opening a named pipe would wait for ever.
    file = openSync(real, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
    const stats = fstatSync(file);
    if (!stats.isFile() || stats.size > MAX_SCRIPT_BYTES) return null;
    const bytes = Buffer.alloc(stats.size);
    return readSync(file, bytes) === stats.size ? decodeText(bytes) : null;
  } catch {
    return null;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/** Respells a path that reaches the folder by another name, as procfs's paths do when the folder's has a link. */
export function spellInFolder(path: string, folder: string): string {
  try {
    const real = realpathSync.native(folder);
    return path === real || isWithin(real, path) ? folder + path.slice(real.length) : path;
  } catch {
    return path;
  }
}
