// The files that a store starts from.
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { InfrastructureError, InputError, messageOf } from '../../system/errors.ts';
import { decodeText, isWithin, parseJson, readInputFile, validate } from '../../system/files.ts';
import type { SeedFile } from './kind.ts';
import { exactJson } from './values.ts';

export async function readSeed(bundleFolder: string, name: string): Promise<SeedFile> {
  const path = join(await realpath(bundleFolder), name);
  if (!isWithin(join(await realpath(bundleFolder), 'world'), await realpath(path).catch(() => path)))
    throw new InputError(`${name} leads outside world/`);
  return { name, bytes: await readInputFile(path, "the store's file") };
}

export const isJsonFile = ({ name }: SeedFile): boolean => /\.json$/i.test(name);

export const isSqliteDatabase = ({ bytes }: SeedFile): boolean =>
  bytes.toString('latin1', 0, 16) === 'SQLite format 3\0';

export function parseSeed<T>({ name, bytes }: SeedFile, schema: z.ZodType<T>): T {
  const text = decodeText(bytes);
  parseJson(text, name, z.unknown());
  return validate(JSON.parse(exactJson(text)), name, schema);
}

/** Whatever goes wrong is blamed on `where`, a file or a line of one. */
export async function loading<T>(where: string, load: () => T | Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (error) {
    if (error instanceof InputError || error instanceof InfrastructureError) throw error;
    throw new InputError(`${where}: ${messageOf(error)}`);
  }
}
