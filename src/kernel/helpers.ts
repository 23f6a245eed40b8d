import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { packagePath } from '../system/paths.ts';

/** The Python modules that any kernel may import, by file name. */
export async function readHelpers(): Promise<Record<string, string>> {
  const folder = packagePath('src/device/driver/helper');
  const names = (await readdir(folder)).filter((name) => name.endsWith('.py'));
  const read = async (name: string) => [name, await readFile(join(folder, name), 'utf8')] as const;
  return Object.fromEntries(await Promise.all(names.map(read)));
}

/** Those that the kernel mentions. No helper imports another. */
export function helpersFor(kernel: string, helpers: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(helpers).filter(([name]) => kernel.includes(name.replace(/\.py$/, ''))));
}
