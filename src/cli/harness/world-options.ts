import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { WorldOptions } from '../../harness/world/worlds.ts';
import { InputError } from '../../system/errors.ts';
import { requireLinux } from '../../system/setup/system-tools.ts';
import type { WorldFlags } from './program.ts';

export function worldOptionsOf({ path, sandbox, allowHost = [] }: WorldFlags): Omit<WorldOptions, 'warn'> {
  requireLinux();
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) throw new InputError(`--path ${path} is not a folder`);
  return { repository: resolve(path), isConfined: sandbox, allowedHosts: allowHost };
}
