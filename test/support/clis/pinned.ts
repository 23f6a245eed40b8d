import { mkdtempSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../../src/system/paths.ts';
import type { Machine } from '../model-server.ts';

/** Links one of the pinned CLIs into a folder on the PATH, as `npm install -g` does. */
export function putOnPath({ root, env }: Machine, name: string) {
  const bin = mkdtempSync(join(root, 'bin-'));
  symlinkSync(packagePath('node_modules/.bin', name), join(bin, name));
  env.PATH = `${bin}:${env.PATH}`;
}
