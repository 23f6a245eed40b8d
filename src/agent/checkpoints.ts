// Copies of an Agent's working folder and transcripts in the store, so that any node can go on with its work.
import { createHash, type Hash } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import { lstat, opendir, readdir, readFile, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { Store } from '../bus/store.ts';
import { randomHex } from '../system/digest.ts';
import { InfrastructureError, InputError } from '../system/errors.ts';
import { MAX_FILE_BYTES, replaceFile } from '../system/files.ts';
import type { Folder } from '../system/folder.ts';
import type { Secrets } from '../system/secrets.ts';

const MAX_FILES = 2_000;
const MAX_FOLDER_BYTES = 2 ** 26;
const MAX_CHANGES_IN_A_RECORD = 200;
const NOT_KEPT = new Set(['__pycache__', 'node_modules']);

type Root = 'folder' | 'transcripts';
export type Roots = Record<Root, Folder>;

/** A file is now its first `from` bytes as they were, and then the record's blob from `at`. */
type Written = { size: number; modifiedMs: number; mode: number; digest: string; from: number; at: number };
type Change = { root: Root; path: string; written: Written | null };
/** `site` names the copy that it was taken from. */
type Checkpoint = { format: 1; session: number; site: string; blob: string; changes: Change[] };

type Kept = { root: Root; path: string; written: Written; pieces: { blob: string; at: number; length: number }[] };

/** Those of one piece of work, such as an Episode. Each holds only what has changed, and of a file that grew, the end. */
export class Checkpoints {
  readonly #kept = new Map<string, Kept>();
  #site = '';
  #saved = 0;

  constructor(
    private readonly store: Store,
    private readonly key: string,
    private readonly session: number,
  ) {}

  /** Brings the roots up to the last checkpoint, unless it was taken from them, which makes them at least as new. */
  async restore(roots: Roots, sitePath: string): Promise<void> {
    let last: Checkpoint | null = null;
    for (const checkpoint of await this.store.list<Checkpoint>(`checkpoints.${this.key}`)) {
      if (checkpoint.format !== 1)
        throw new InputError(`a checkpoint is in format ${checkpoint.format}, of a newer Assay`);
      // A node that was given up for dead may have gone on writing.
      if (checkpoint.session < (last?.session ?? 0)) continue;
      this.#apply(checkpoint);
      last = checkpoint;
    }
    this.#site = await readFile(sitePath, 'utf8').catch(() => '');
    if (this.#site === last?.site) return;
    if (last) {
      for (const entry of await readdir(roots.folder.path, { withFileTypes: true })) {
        await rm(join(roots.folder.path, entry.name), { recursive: true, force: true });
        // A checkpoint has only files, and the Agent may have been given an empty folder.
        if (entry.isDirectory()) await roots.folder.inner(entry.name);
      }
      await this.#writeOut(roots);
    }
    this.#site = randomHex();
    await replaceFile(sitePath, this.#site);
  }

  /** Returns how many bytes it stored. */
  async save(
    roots: Roots,
    transcripts: string[],
    isReserved: (path: string) => boolean,
    secrets: Secrets,
  ): Promise<number> {
    const onTop = [...this.#kept.values()].flatMap(({ root, path }) =>
      root === 'folder' && !path.includes('/') ? path : [],
    );
    const files = await filesIn(roots.folder.path, onTop, isReserved);
    const present = new Set(files);
    let changes: Change[] = [...this.#kept.values()].flatMap(({ root, path }) =>
      root === 'folder' && !present.has(path) ? { root, path, written: null } : [],
    );
    let [parts, length, total] = [[] as Buffer[], 0, 0];
    const flush = async (): Promise<void> => {
      const blob = await this.store.putBlob(Buffer.concat(parts));
      const checkpoint: Checkpoint = { format: 1, session: this.session, site: this.#site, blob, changes };
      await this.store.create(`checkpoints.${this.key}.${this.session}.${this.#saved++}`, checkpoint);
      this.#apply(checkpoint);
      [changes, parts, length, total] = [[], [], 0, total + length];
    };

    const wanted = [
      ...files.map((path) => ['folder', path] as const),
      ...transcripts.map((path) => ['transcripts', path] as const),
    ];
    for (const [root, path] of wanted) {
      const before = this.#kept.get(`${root}/${path}`)?.written;
      const stats = await lstat(join(roots[root].path, path)).catch(() => null);
      if (!stats || (before?.size === stats.size && before.modifiedMs === stats.mtimeMs && before.mode === stats.mode))
        continue;
      const news = await roots[root]
        .reading(path, (file) => newsIn(file, before))
        .catch((error: unknown) => (error instanceof InputError ? null : Promise.reject(error)));
      if (!news) continue;
      changes.push({ root, path, written: { ...news.written, at: length } });
      parts.push(secrets.mask(news.bytes));
      length += news.bytes.length;
      if (length > MAX_FILE_BYTES / 4 || changes.length >= MAX_CHANGES_IN_A_RECORD) await flush();
    }
    if (changes.length) await flush();
    return total;
  }

  #apply({ blob, changes }: Checkpoint): void {
    for (const { root, path, written } of changes) {
      const name = `${root}/${path}`;
      const pieces = (written?.from && this.#kept.get(name)?.pieces) || [];
      if (written) {
        pieces.push({ blob, at: written.at, length: written.size - written.from });
        this.#kept.set(name, { root, path, written, pieces });
      } else this.#kept.delete(name);
    }
  }

  async #writeOut(roots: Roots): Promise<void> {
    let latest: { blob: string; bytes: Uint8Array | null } = { blob: '', bytes: null };
    for (const { root, path, written, pieces } of this.#kept.values()) {
      await roots[root].imposing(path, async (file) => {
        for (const { blob, at, length } of pieces) {
          if (latest.blob !== blob) latest = { blob, bytes: await this.store.getBlob(blob) };
          if (!latest.bytes) throw new InfrastructureError(`the checkpoint of ${path} is missing from the store`);
          await file.writeFile(latest.bytes.subarray(at, at + length));
        }
        await file.chmod(written.mode & 0o777);
      });
    }
  }
}

/** Null if there is more that is new than one file may hold. */
async function newsIn(
  file: FileHandle,
  before: Written | undefined,
): Promise<{ written: Omit<Written, 'at'>; bytes: Buffer } | null> {
  const { size, mtimeMs: modifiedMs, mode } = await file.stat();
  const start = before?.size && before.size <= size ? await hashOfStart(file, before.size) : null;
  const hasOnlyGrown = before && start?.copy().digest('base64') === before.digest;
  const [from, hash] = hasOnlyGrown && start ? [before.size, start] : [0, createHash('sha256')];
  if (size - from > MAX_FILE_BYTES) return null;
  const { buffer, bytesRead } = await file.read(Buffer.alloc(size - from), 0, size - from, from);
  const bytes = buffer.subarray(0, bytesRead);
  return {
    written: { size: from + bytesRead, modifiedMs, mode, digest: hash.update(bytes).digest('base64'), from },
    bytes,
  };
}

async function hashOfStart(file: FileHandle, length: number): Promise<Hash> {
  const hash = createHash('sha256');
  for await (const bytes of file.createReadStream({ start: 0, end: length - 1, autoClose: false })) hash.update(bytes);
  return hash;
}

/** Regular files, as far as the limits allow. `first` come first, so that no number of new ones pushes a kernel out. */
async function filesIn(root: string, first: string[], isReserved: (path: string) => boolean): Promise<string[]> {
  const [folders, files, seen] = [[''], [] as string[], new Set<string>()];
  async function* fromTheTop(): AsyncGenerator<string> {
    yield* first;
    for (const folder of folders)
      for await (const { name } of await opendir(join(root, folder)).catch(() => [])) yield join(folder, name);
  }
  let bytes = 0;
  for await (const path of fromTheTop()) {
    if (seen.has(path) || NOT_KEPT.has(basename(path)) || isReserved(path)) continue;
    if (seen.add(path).size > MAX_FILES) break;
    const stats = await lstat(join(root, path)).catch(() => null);
    if (stats?.isDirectory()) folders.push(path);
    if (!stats?.isFile() || stats.size > MAX_FILE_BYTES || bytes + stats.size > MAX_FOLDER_BYTES) continue;
    bytes += stats.size;
    files.push(path);
  }
  return files;
}
