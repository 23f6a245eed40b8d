import { mkdir } from 'node:fs/promises';
import { waitForLock } from '../lock.ts';
import { cachePath } from '../paths.ts';

export type Program = { path: string; version: string };
export type Report = (line: string) => void;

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
