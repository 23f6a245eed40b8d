// Times tool calls from inside a real campaign. A patch replaces the Agent with a timing script, and the referee with
// one that answers at once; launcher, client, Tool Runtime, machines and store are all real.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { makeScratchFolder, runGuarded } from '../src/system/guardian.ts';
import { packagePath } from '../src/system/paths.ts';
import { type Figure, milliseconds } from './figure.ts';

export async function roundTrip(): Promise<Figure[]> {
  const folder = makeScratchFolder();
  const [patch, results] = [join(folder, 'patch.json'), join(folder, 'results.json')];
  const replace = (id: string, file: string, config = {}): object[] => [
    { id, remove: true },
    { id, insert: { name: packagePath('bench/stand-ins', file), config } },
  ];
  const patches = [
    ...replace('agent', 'timing-agent.mjs', { results }),
    ...replace('light_evaluation', 'instant-referee.mjs'),
  ];
  await writeFile(patch, JSON.stringify({ api_version: 1, patches }));

  const campaign = ['--op-dir', packagePath('examples/rms_norm'), '--agent-cli', 'tuner', '--max-iters', '1'];
  await runGuarded(process.execPath, [
    ...['--import', import.meta.resolve('tsx'), packagePath('bin/assay')],
    'optimize',
    ...campaign,
    '--patch',
    patch,
    '--workspace',
    folder,
  ]);
  const samples: Record<string, number[]> = JSON.parse(await readFile(results, 'utf8'));
  return Object.entries(samples).map(([kind, times]) => ({
    what: `tool round trip: ${kind}`,
    measured: milliseconds(times),
    aim: '100 ms',
  }));
}
