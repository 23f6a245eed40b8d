// Lists of files, and copies of them. No link is ever followed.
import {
  constants,
  copyFileSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';

/** `path` is relative. `contents` replace the file's own. In a list, a folder comes before what it holds. */
export type Entry = { path: string } & (
  | { kind: 'folder' }
  | { kind: 'file'; contents?: Buffer }
  | { kind: 'link'; target: string }
);

/** A folder for which `isClosed` holds is listed without its contents. */
export function listEntries(root: string, isClosed: (path: string) => boolean = () => false, folder = ''): Entry[] {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((each): Entry[] => {
    const path = join(folder, each.name);
    if (each.isSymbolicLink()) return [{ path, kind: 'link', target: readlinkSync(join(root, path)) }];
    if (!each.isDirectory()) return each.isFile() ? [{ path, kind: 'file' }] : [];
    return [{ path, kind: 'folder' }, ...(isClosed(path) ? [] : listEntries(root, isClosed, path))];
  });
}

export async function copyEntries(from: string, entries: Entry[], to: string): Promise<void> {
  mkdirSync(to, { recursive: true });
  for (const [index, entry] of entries.entries()) {
    if (index % 200 === 199) await breathe();
    copyEntry(from, entry, to);
  }
}

export function copyEntry(from: string, entry: Entry, to: string): void {
  const [original, copy] = [join(from, entry.path), join(to, entry.path)];
  if (entry.kind === 'folder') mkdirSync(copy);
  else if (entry.kind === 'link') symlinkSync(entry.target, copy);
  else if (entry.contents) writeFileSync(copy, entry.contents);
  else {
    copyFileSync(original, copy, constants.COPYFILE_FICLONE);
    // Python and Make go by these to tell whether what was built is current.
    const { atimeMs, mtimeMs } = statSync(original);
    utimesSync(copy, atimeMs / 1_000, mtimeMs / 1_000);
  }
}
