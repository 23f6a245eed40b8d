// Where Pi is installed, and the Node that it runs on.
import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import semver from 'semver';
import which from 'which';
import { z } from 'zod';
import { allowedEnvironment } from '../../../system/environment.ts';
import { InputError } from '../../../system/errors.ts';
import { readJsonFile } from '../../../system/files.ts';
import { runGuarded } from '../../../system/guardian.ts';
import { requireSystemTool } from '../../../system/setup/system-tools.ts';

export type Installation = { command: string[]; readable: string[] };

const Manifest = z.object({
  engines: z.object({ node: z.string() }),
  dependencies: z.record(z.string(), z.string()).default({}),
});

const DESCRIBE_NODE = `[process.version, process.execPath, ...process.report.getReport().sharedObjects].join('\\n')`;

export async function findPi(): Promise<Installation> {
  const found = await requireSystemTool('pi');
  const program = await realpath(found);
  const root = /^(.*)\/dist\/.*\.js$/.exec(program)?.[1];
  if (!root) {
    // A compiled Pi has its files beside it.
    const hasOwnFolder = existsSync(join(dirname(program), 'package.json'));
    return { command: [program], readable: [hasOwnFolder ? dirname(program) : program] };
  }
  const { engines, dependencies } = await readJsonFile(join(root, 'package.json'), "Pi's manifest", Manifest);
  const node = await findNode(join(dirname(found), 'node'), engines.node);
  const searched = createRequire(program).resolve.paths('a-package') ?? [];
  const packages = Object.keys(dependencies).flatMap(
    (name) => searched.map((folder) => join(folder, name)).find(existsSync) ?? [],
  );
  return { command: [...node.command, program], readable: [root, ...packages, ...node.readable] };
}

async function findNode(besidePi: string, range: string): Promise<Installation> {
  const name = process.env.ASSAY_PI_NODE || (existsSync(besidePi) ? besidePi : 'node');
  const node = await which(name, { nothrow: true });
  const answer = node && (await runGuarded(node, ['-p', DESCRIBE_NODE], { env: allowedEnvironment() }).catch(() => ''));
  const [version, program, ...libraries] = answer ? answer.split('\n') : [];
  if (version && program && semver.satisfies(version, range))
    return { command: [program], readable: [program, ...libraries] };
  throw new InputError(
    `Pi needs Node ${range}, and ${node ?? name} ${version ? `is ${version}` : 'cannot be run'}. ` +
      'Put a newer one first on the PATH, or set ASSAY_PI_NODE to where one is',
  );
}
