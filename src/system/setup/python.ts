import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import which from 'which';
import { InfrastructureError, InputError, messageOf } from '../errors.ts';
import { runGuarded } from '../guardian.ts';
import { cachePath } from '../paths.ts';
import { type Program, type Report, supply } from './supply.ts';

const PACKAGES = ['torch>=2.6,<2.17', 'numpy', 'ninja'];

// Finds PyTorch without importing it, which would take seconds.
const PROBE = `
import importlib.util, sys
assert sys.version_info >= (3, 10), "Python 3.10 or newer is needed"
assert importlib.util.find_spec("torch"), "PyTorch is not installed in it"
print(sys.executable, sys.version.split()[0], sep="\\n")
`;

/** The interpreter that was asked for, else the one on the PATH if it has PyTorch, else Assay's own. */
export async function findPython(chosen?: string): Promise<Program | null> {
  if (chosen) return probeChosen(chosen);
  const candidates = [await which('python3', { nothrow: true })];
  if (existsSync(cachePath('python/complete'))) candidates.push(cachePath('python/bin/python3'));
  const found = await Promise.all(candidates.map((path) => path && probe(path).catch(() => null)));
  return found.find((program) => program) || null;
}

export function supplyPython(chosen: string | undefined, report: Report): Promise<Program> {
  return supply(
    'python',
    () => findPython(chosen),
    () => install(report),
  );
}

async function probeChosen(chosen: string): Promise<Program> {
  const path = await which(chosen, { nothrow: true });
  if (!path) throw new InputError(`--python ${chosen} is not a program that can be run`);
  return probe(resolve(path)).catch((error: unknown) => {
    const cause = /AssertionError: (.*)/.exec(messageOf(error))?.[1] ?? 'it is not a working Python';
    throw new InputError(`--python ${chosen} cannot be used: ${cause}`);
  });
}

async function probe(path: string): Promise<Program> {
  const [executable, version] = (await runGuarded(path, ['-c', PROBE], { cwd: '/' })).split('\n');
  if (!executable || !version) throw new InfrastructureError(`${path} did not answer as Python does`);
  return { path: executable, version };
}

async function install(report: Report): Promise<Program> {
  const folder = cachePath('python');
  const python = cachePath('python/bin/python3');
  report(`Installing PyTorch in ${folder}. This happens once and downloads about 3 GB.`);
  await rm(folder, { recursive: true, force: true });
  try {
    await runGuarded('python3', ['-m', 'venv', folder]);
  } catch (error) {
    throw new InputError(
      `Python 3.10 or newer is needed, with its venv module: sudo apt-get install python3 python3-venv\n${messageOf(error)}`,
    );
  }
  const onLine = (line: string): void => {
    if (/^\s*(Downloading \S+\.whl |Installing collected)/.test(line)) report(`  ${line.trim().slice(0, 100)}`);
  };
  await runGuarded(python, ['-m', 'pip', 'install', ...PACKAGES], { onLine }).catch((error: unknown) => {
    throw new InfrastructureError(
      `PyTorch could not be installed. Run "pip install torch" yourself and pass --python.\n${messageOf(error)}`,
    );
  });
  await writeFile(cachePath('python/complete'), '');
  return probe(python);
}
