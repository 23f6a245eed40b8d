// One world's own copy of a built folder. Installed packages are too large to copy, so worlds share them read-only.
import { lstatSync, readdirSync, rmSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import { isWithin } from '../../system/files.ts';
import { copyEntries, copyEntry, type Entry } from './entries.ts';

export type Original = {
  source: string;
  entries: Entry[];
  /** Where it was built or installed, and so where programs must see it. */
  place: string;
  /** The folders of packages, relative to `place`. Each is an empty folder among the entries. */
  shared: string[];
};

export class WorkingCopy {
  /** Where the world's programs see it. */
  readonly inside: string;
  readonly #entries: Map<string, Entry>;
  readonly #stamps = new Map<string, string>();

  /** The `spared` files belong to a store. */
  static async make(
    original: Original,
    folder: string,
    isConfined: boolean,
    spared: string[] = [],
  ): Promise<WorkingCopy> {
    const copy = new WorkingCopy(original, folder, isConfined, spared);
    await copyEntries(original.source, [...copy.#entries.values()], folder);
    for (const path of copy.#entries.keys()) copy.#stamp(path);
    return copy;
  }

  private constructor(
    private readonly original: Original,
    readonly folder: string,
    isConfined: boolean,
    private readonly spared: string[],
  ) {
    const { entries, place, shared } = original;
    this.inside = isConfined ? place : folder;
    this.#entries = new Map(entries.map((entry) => [entry.path, entry]));
    if (!isConfined)
      for (const path of shared) this.#entries.set(path, { path, kind: 'link', target: join(place, path) });
  }

  /** Undoes what programs have written. It looks at every file, and copies only those that have changed. */
  restore(): void {
    const intact = new Set<string>();
    const visit = (folder: string): void => {
      for (const name of readdirSync(join(this.folder, folder))) {
        const path = join(folder, name);
        const stats = lstatSync(join(this.folder, path));
        if (this.#isSpared(path, stats) || this.#stamps.get(path) === stampOf(stats)) intact.add(path);
        else rmSync(join(this.folder, path), { recursive: true, force: true });
        if (intact.has(path) && stats.isDirectory()) visit(path);
      }
    };
    visit('');
    for (const [path, entry] of this.#entries) {
      if (intact.has(path)) continue;
      copyEntry(this.original.source, entry, this.folder);
      this.#stamp(path);
    }
  }

  #isSpared(path: string, stats: Stats): boolean {
    if (stats.isDirectory()) return this.spared.some((file) => isWithin(`/${path}`, `/${file}`));
    return stats.isFile() && this.spared.includes(path.replace(/-(wal|shm|journal)$/, ''));
  }

  #stamp(path: string): void {
    this.#stamps.set(path, stampOf(lstatSync(join(this.folder, path))));
  }
}

function stampOf(stats: Stats): string {
  return stats.isDirectory() ? 'folder' : `${stats.ino} ${stats.ctimeMs} ${stats.size}`;
}
