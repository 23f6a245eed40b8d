// Where Codex is installed.
import { existsSync } from 'node:fs';
import { readdir, realpath } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import semver from 'semver';
import { allowedEnvironment } from '../../../system/environment.ts';
import { InputError } from '../../../system/errors.ts';
import { runGuarded } from '../../../system/guardian.ts';
import { requireSystemTool, SYSTEM_TOOLS } from '../../../system/setup/system-tools.ts';

/** An older one may ignore settings without a word, among them the one that makes its gate fail closed. */
const OLDEST_VERSION = '0.177.0';

export async function findCodex(): Promise<{ program: string; readable: string[] }> {
  const found = await realpath(await requireSystemTool('codex'));
  const program = found.endsWith('.js') ? await nativeProgram(found) : found;
  const root = dirname(dirname(program));
  const isPackage = existsSync(join(root, 'codex-package.json'));
  return { program, readable: isPackage ? [root] : [program, `${program}-code-mode-host`] };
}

/** npm's `codex` only starts a program in another package. */
async function nativeProgram(script: string): Promise<string> {
  try {
    const manifest = createRequire(script).resolve(`@openai/codex-${process.platform}-${process.arch}/package.json`);
    const vendor = join(dirname(manifest), 'vendor');
    const [target = ''] = await readdir(vendor);
    return join(vendor, target, 'bin/codex');
  } catch {
    throw new InputError(`${script} lacks its native program. Install it again: ${SYSTEM_TOOLS.codex.install}`);
  }
}

export async function checkVersion(): Promise<void> {
  const { program } = await findCodex();
  const version = semver.coerce(await runGuarded(program, ['--version'], { env: allowedEnvironment() }));
  if (version && semver.gte(version, OLDEST_VERSION)) return;
  throw new InputError(
    `Codex ${OLDEST_VERSION} or newer is needed, and ${program} is ${version}. Update it: ${SYSTEM_TOOLS.codex.install}`,
  );
}
