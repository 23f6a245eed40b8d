import { copyFile, mkdir, rename } from 'node:fs/promises';
import { basename } from 'node:path';
import { waitForLock } from '../lock.ts';
import { cachePath } from '../paths.ts';

export type Program = { path: string; version: string };
export type Report = (line: string) => void;

/** Debian installs servers in sbin, which an ordinary user's PATH lacks. */
export const searchPath = (): string => [process.env.PATH, '/usr/sbin', cachePath('bin')].join(':');

/** Copies a program into the cache, and returns its path there. */
export async function keepProgram(path: string): Promise<string> {
  const kept = cachePath('bin', basename(path));
  await mkdir(cachePath('bin'), { recursive: true });
  await copyFile(path, `${kept}.partial`);
  await rename(`${kept}.partial`, kept);
  return kept;
}

/** Finds a program, installing it first if need be. Two commands never install the same one at once. */
export async function supply(
  name: string,
  find: () => Promise<Program | null>,
  install: () => Promise<Program>,
): Promise<Program> {
  const found = await find();
  if (found) return found;
  await mkdir(cachePath(), { recursive: true });
  const lock = await waitForLock(cachePath(`${name}.lock`));
  try {
    return (await find()) ?? (await install());
  } finally {
    lock.release();
  }
}
