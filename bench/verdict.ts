// How soon a verdict comes, beside Atrex-Bench on the same problem and kernel.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { driverEnvironment } from '../src/device/environment.ts';
import { median } from '../src/kernel/statistics.ts';
import { runGuarded } from '../src/system/guardian.ts';
import { packagePath } from '../src/system/paths.ts';
import { type Figure, timeOf } from './figure.ts';
import { askPeer, folderOf, NO_PEER, peerCheckout, python, withReferee } from './judging.ts';

const TURNS = 5;
const WARM_VERDICTS_PER_TURN = 6;
const SMALL = [
  [16, 512],
  [64, 512],
  [100, 1000],
];
const LARGE = [[8192, 4096]];

const example = (name: string): string => readFileSync(packagePath('examples/rms_norm', name), 'utf8');

function problemOf(sizes: number[][]): string {
  const shapes = sizes.map(([rows, width], id) => [id, { init_kwargs: { eps: 1e-6 }, input_kwargs: { rows, width } }]);
  return folderOf({
    ...Object.fromEntries(['reference.py', 'input.py', 'metadata.json'].map((name) => [name, example(name)])),
    'shapes.json': JSON.stringify(Object.fromEntries(shapes)),
    'roofline.json': '{"shapes": {}}',
    'kernel.py': example('initial_kernel.py'),
  });
}

export async function verdict(): Promise<Figure[]> {
  const [folder, kernel] = [problemOf(SMALL), example('initial_kernel.py')];
  const command = [
    packagePath('bin/assay'),
    'evaluate',
    '--device',
    'cpu',
    '--op-dir',
    folder,
    '--kernel',
    join(folder, 'kernel.py'),
  ];
  const times = { peer: [] as number[], cold: [] as number[], warm: [] as number[], compared: [] as number[] };
  // The first turn fills the compile caches of both, and is not counted.
  for (let turn = 0; turn <= TURNS; turn++) {
    const note = async (name: keyof typeof times, action: () => Promise<unknown>): Promise<void> => {
      const ms = await timeOf(action);
      if (turn) times[name].push(ms);
    };
    if (peerCheckout) await note('peer', async () => required(await askPeer(folder, kernel)));
    await note('cold', () => runGuarded(process.execPath, command));
    await withReferee(1, async (judge) => {
      await judge(folder, kernel);
      // Back to back, so that each also pays for the processes that are made ready for the next.
      for (let done = 0; done < WARM_VERDICTS_PER_TURN; done++)
        await note('warm', async () => required((await judge(folder, kernel)).correct));
      await note('compared', () => judge(folder, kernel, example('reference.py')));
    });
  }
  const peerMs = median(times.peer);
  const beside = (samples: number[]): string =>
    `${median(samples).toFixed(0)} ms${peerCheckout ? `, ${(peerMs / median(samples)).toFixed(1)}x sooner` : ''}`;
  return [
    {
      what: 'Atrex-Bench, three small shapes',
      measured: peerCheckout ? `${peerMs.toFixed(0)} ms` : `skipped: ${NO_PEER}`,
    },
    { what: 'a warm verdict', measured: beside(times.warm), aim: '20x' },
    { what: 'a cold assay evaluate', measured: beside(times.cold), aim: '2x' },
    { what: 'a warm comparison with the reference', measured: `${median(times.compared).toFixed(0)} ms` },
    await large(),
  ];
}

/** The same number of draws and calls, in one bare process, is what a verdict cannot do without. */
async function large(): Promise<Figure> {
  const [folder, kernel] = [problemOf(LARGE), example('initial_kernel.py')];
  const ratios: number[] = [];
  let seconds = 0;
  await withReferee(1, async (judge) => {
    await judge(problemOf(SMALL), kernel);
    for (let turn = 0; turn < 3; turn++) {
      const started = performance.now();
      const { correctness, correct } = await judge(folder, kernel);
      required(correct);
      seconds = (performance.now() - started) / 1_000;
      const env = driverEnvironment(python, 'cpu', 1);
      const bare = await runGuarded(python, [packagePath('bench/stand-ins/bare_calls.py'), String(correctness.calls)], {
        cwd: folder,
        env,
      });
      ratios.push(seconds / Number(bare));
    }
  });
  const measured = `${seconds.toFixed(1)} s, ${median(ratios).toFixed(2)}x the bare cost`;
  return { what: `a warm verdict at ${LARGE[0]?.join(' x ')}`, measured, aim: '2x at most' };
}

function required(passed: unknown): void {
  if (!passed) throw new Error('the example kernel was refused');
}
