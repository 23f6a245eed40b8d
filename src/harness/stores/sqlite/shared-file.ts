// A SQLite file in the agent's hands. SQLite follows links, and deletes files that a journal names, so it is never
// given the agent's path. It gets hard links in a private folder: the same data and locks, under names that hold still.
import {
  closeSync,
  constants,
  existsSync,
  ftruncateSync,
  linkSync,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  readSync,
  rmSync,
  writeSync,
} from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { tryLock } from 'fs-native-extensions';
import { codeOf } from '../../../system/errors.ts';
import { makeScratchFolder } from '../../../system/guardian.ts';
import type { FilePlace } from '../file-place.ts';
import { MAX_STORE_BYTES, tooLarge, unreadable } from '../kind.ts';

// From https://www.sqlite.org/fileformat2.html
const LOCK = { pending: 0x4000_0000, reserved: 0x4000_0001, shared: 0x4000_0002, length: 512 };
const HEADER = { length: 100, writeVersion: 18, changeCounter: 24, schemaCookie: 40, validFor: 92 };
const WAL_VERSION = 2;
const WAL_FILES = ['-wal', '-shm'];
const SIDE_FILES = [...WAL_FILES, '-journal'];

export type Lent = {
  path: string;
  isWal: boolean;
  /** Equal only if the database is. */
  contents(): Buffer;
  /** Gives up the reader's lock, which would keep our own writer out. */
  allowWriting(): void;
};

const locked = (): Error => new Error('database is locked');

export class SharedFile {
  readonly #folder = makeScratchFolder();
  readonly #link = join(this.#folder, 'database');

  constructor(private readonly place: FilePlace) {}

  /** Throws as SQLite does if the agent is writing. */
  lend<T>(use: (file: Lent) => T | Promise<T>): Promise<T> {
    return this.#linking(async (theirs) => {
      let fd: number | null = openSync(this.#link, 'r');
      const release = (): void => {
        if (fd !== null) closeSync(fd);
        fd = null;
      };
      try {
        // With this lock held, no connection takes itself for the last and deletes the log.
        if (!tryLock(fd, LOCK.shared, LOCK.length - 2, { shared: true })) throw locked();
        const isWal = headerOf(fd)[HEADER.writeVersion] === WAL_VERSION;
        for (const suffix of isWal ? WAL_FILES : []) {
          createIfMissing(theirs + suffix);
          linkRegularFile(theirs + suffix, this.#link + suffix);
        }
        if (!isWal) this.#refuseHalfWritten(theirs, fd);
        const parts = isWal ? [this.#link, `${this.#link}-wal`] : [this.#link];
        const contents = (): Buffer => {
          if (parts.some((part) => lstatSync(part).size > MAX_STORE_BYTES)) throw tooLarge();
          return Buffer.concat(parts.map((part) => readFileSync(part)));
        };
        return await use({ path: this.#link, isWal, contents, allowWriting: isWal ? () => {} : release });
      } finally {
        release();
      }
    });
  }

  /** Writes a whole database in place, under a writer's lock. Returns what it wrote, or null if it got no lock. */
  overwrite(database: Buffer): Promise<Buffer | null> {
    return this.#linking(async (theirs) => {
      const fd = openSync(this.#link, 'r+');
      try {
        if (!tryLock(fd, LOCK.pending, LOCK.length)) return null;
        // By these, a connection sees that its cached pages and statements are out of date.
        const [old, bytes] = [headerOf(fd), Buffer.from(database)];
        const next = (offset: number): number => (old.readUInt32BE(offset) + 1) >>> 0;
        bytes.writeUInt32BE(next(HEADER.changeCounter), HEADER.changeCounter);
        bytes.writeUInt32BE(next(HEADER.changeCounter), HEADER.validFor);
        bytes.writeUInt32BE(next(HEADER.schemaCookie), HEADER.schemaCookie);
        removeSideFiles(theirs);
        writeSync(fd, bytes, 0, bytes.length, 0);
        ftruncateSync(fd, bytes.length);
        return bytes;
      } finally {
        closeSync(fd);
      }
    });
  }

  /** Puts a new file in place of whatever is there. */
  async replace(database: Buffer): Promise<void> {
    await this.place.root.impose({ [this.place.path]: database });
    await this.#linking(async (theirs) => removeSideFiles(theirs));
  }

  close(): void {
    rmSync(this.#folder, { recursive: true, force: true });
  }

  /** `theirs` names the agent's file through its open folder, which no link can then replace. */
  async #linking<T>(use: (theirs: string) => Promise<T>): Promise<T> {
    const { address, path } = this.place;
    let folder: number | undefined;
    try {
      folder = openSync(dirname(address), constants.O_DIRECTORY);
      if (readlinkSync(`/proc/self/fd/${folder}`) !== dirname(address)) throw unreadable(`${dirname(path)} is a link`);
      const theirs = `/proc/self/fd/${folder}/${basename(address)}`;
      linkRegularFile(theirs, this.#link);
      return await use(theirs);
    } catch (error) {
      throw /^E[A-Z]+$/.test(codeOf(error) ?? '') ? unreadable(`${path} cannot be opened (${codeOf(error)})`) : error;
    } finally {
      if (folder !== undefined) closeSync(folder);
      rmSync(this.#link, { force: true });
      removeSideFiles(this.#link);
    }
  }

  /** A journal with a header and no writer is what a death in the middle of a commit leaves. */
  #refuseHalfWritten(theirs: string, fd: number): void {
    if (!existsSync(`${theirs}-journal`)) return;
    const link = join(this.#folder, 'journal');
    try {
      linkRegularFile(`${theirs}-journal`, link);
      const journal = openSync(link, 'r');
      const hasHeader = headerOf(journal)[0] !== 0;
      closeSync(journal);
      if (hasHeader && tryLock(fd, LOCK.reserved, 1, { shared: true }))
        throw unreadable('its writer died in a transaction');
    } finally {
      rmSync(link, { force: true });
    }
  }
}

function headerOf(fd: number): Buffer {
  const header = Buffer.alloc(HEADER.length);
  readSync(fd, header, 0, header.length, 0);
  return header;
}

function createIfMissing(path: string): void {
  if (!lstatSync(path, { throwIfNoEntry: false })) closeSync(openSync(path, 'wx'));
}

function linkRegularFile(theirs: string, ours: string): void {
  linkSync(theirs, ours);
  const stats = lstatSync(ours);
  if (!stats.isFile() || stats.nlink > 2) throw unreadable(`${basename(theirs)} is a link or a special file`);
}

/** Not recursively, which could be led astray by a link made meanwhile. */
function removeSideFiles(database: string): void {
  for (const suffix of SIDE_FILES) rmSync(database + suffix, { force: true });
}
