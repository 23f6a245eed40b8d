import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

const packageRoot = dirname(createRequire(import.meta.url).resolve('assay/package.json'));

/** A file that ships with Assay. */
export function packagePath(...parts: string[]): string {
  return join(packageRoot, ...parts);
}

/** A place in the user's cache folder. Assay can rebuild everything there. */
export function cachePath(...parts: string[]): string {
  const root = process.env.ASSAY_CACHE_DIR || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'assay');
  return resolve(root, ...parts);
}
