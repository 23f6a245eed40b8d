import { execFileSync } from 'node:child_process';
import { allowedEnvironment } from '../src/system/environment.ts';
import { packagePath } from '../src/system/paths.ts';
import { type Figure, milliseconds, timeOf } from './figure.ts';

const RUNS = 30;

export async function startUp(): Promise<Figure[]> {
  const [help, bare]: [number[], number[]] = [[], []];
  const node = (...args: string[]): unknown => execFileSync(process.execPath, args, { env: allowedEnvironment() });
  for (let run = 0; run < RUNS; run++) {
    help.push(await timeOf(() => node(packagePath('bin/assay'), '--help')));
    bare.push(await timeOf(() => node('-e', '')));
  }
  return [
    { what: 'assay --help', measured: milliseconds(help), aim: '150 ms' },
    { what: 'Node with nothing to do', measured: milliseconds(bare) },
  ];
}
