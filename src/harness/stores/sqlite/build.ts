import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { InputError, messageOf } from '../../../system/errors.ts';
import { decodeText } from '../../../system/files.ts';
import { makeScratchFolder, spawnGuarded } from '../../../system/guardian.ts';
import { packagePath } from '../../../system/paths.ts';
import type { SeedFile } from '../kind.ts';
import { isJsonFile, isSqliteDatabase, loading } from '../seeds.ts';
import { insertionsIn } from '../sql.ts';
import { type Connection, connected } from './connection.ts';
import { applyEdits } from './tables.ts';

/** Lends a private path for a database. */
export async function inScratch<T>(use: (path: string) => Promise<T>): Promise<T> {
  const folder = makeScratchFolder();
  return use(join(folder, 'database')).finally(() => rmSync(folder, { recursive: true, force: true }));
}

/** Lends a private copy of a database. */
export function opening<T>(bytes: Buffer, use: (database: Connection) => T | Promise<T>): Promise<T> {
  return inScratch((path) => {
    writeFileSync(path, bytes);
    return connected(path, use);
  });
}

export function buildDatabase(files: SeedFile[], maxSeconds = 20): Promise<Buffer> {
  return inScratch(async (path) => {
    const whole = files[0] && isSqliteDatabase(files[0]) ? files[0] : undefined;
    if (whole) writeFileSync(path, whole.bytes);
    // An empty database has no header until something is written.
    else await connected(path, (database) => database.run('PRAGMA synchronous = OFF; PRAGMA user_version = 0'));
    // A connection for each, so that a schema written by a dump is read, and no file inherits another's settings.
    for (const file of files.slice(whole ? 1 : 0))
      await (mayRecurse(file) ? loadApart(path, file, maxSeconds) : loadInto(path, file));
    return readFileSync(path);
  });
}

export function loadInto(path: string, file: SeedFile): Promise<void> {
  return loading(file.name, () => connected(path, (database) => load(database, file)));
}

function mayRecurse(file: SeedFile): boolean {
  const text = isJsonFile(file) ? '' : decodeText(file.bytes);
  return /\bWITH\b/i.test(text) && /\bUNION\b/i.test(text);
}

/** Only the end of its process can stop a query that never ends. */
async function loadApart(path: string, { name, bytes }: SeedFile, maxSeconds: number): Promise<void> {
  const command = [packagePath('dist/seed.js'), path, name];
  const result = await spawnGuarded(process.execPath, command, { input: bytes, timeout: maxSeconds * 1_000 })
    .subprocess;
  if (result.timedOut) throw new InputError(`${name} ran for more than the limit of ${maxSeconds} s`);
  if (result.failed) throw new InputError(String(result.stdout) || `${name}: ${result.shortMessage}`);
}

function load(database: Connection, file: SeedFile): void {
  if (isSqliteDatabase(file)) throw new InputError(`${file.name} is a whole database, so it must be the first file`);
  database.limitSize();
  database.run('PRAGMA synchronous = OFF');
  if (isJsonFile(file)) {
    database.run('BEGIN');
    applyEdits(database, insertionsIn(file));
    database.run('COMMIT');
    return;
  }
  const text = decodeText(file.bytes);
  if (text.includes('\0')) throw new InputError(`${file.name} is neither SQL in UTF-8 nor a SQLite database`);
  try {
    database.run(text);
  } catch (error) {
    if (/disk is full/.test(messageOf(error))) throw new InputError(`${file.name} fills more than the limit of 64 MiB`);
    if (!/not authorized|authorization denied/.test(messageOf(error))) throw error;
    throw new InputError(`${file.name} may not use ATTACH, VACUUM INTO, extensions or pragmas that reach outside it`);
  }
  if (database.isInTransaction) throw new InputError(`${file.name} begins a transaction and does not commit it`);
}
