// The two evaluators that the benchmarks set side by side.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { LocalDevice } from '../src/device/local-device.ts';
import { DEFAULT_POLICY } from '../src/kernel/policy.ts';
import { loadProblem } from '../src/kernel/problem.ts';
import { memoryShelf } from '../src/kernel/referee/job.ts';
import { Referee } from '../src/kernel/referee/referee.ts';
import type { Evaluation } from '../src/kernel/results.ts';
import { geometricMean } from '../src/kernel/statistics.ts';
import { fullEvaluation } from '../src/kernel/task.ts';
import { allowedEnvironment } from '../src/system/environment.ts';
import { makeScratchFolder, runGuarded, spawnGuarded } from '../src/system/guardian.ts';
import { packagePath } from '../src/system/paths.ts';
import { supplyPython } from '../src/system/setup/python.ts';

export const python = (await supplyPython(undefined, console.error)).path;
export const peerCheckout = process.env.ATREX_BENCH && resolve(process.env.ATREX_BENCH);
export const NO_PEER = 'set ATREX_BENCH to a checkout';

/** Returns the path of a new folder with these files. */
export function folderOf(files: Record<string, string>): string {
  const folder = join(makeScratchFolder(), 'operator');
  mkdirSync(folder);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

export type Judge = (folder: string, kernel: string, baseline?: string) => Promise<Evaluation>;

/** One warm referee with the default policy, as in a campaign. */
export async function withReferee<T>(threads: number, use: (judge: Judge) => Promise<T>): Promise<T> {
  const device = new LocalDevice({ python, kind: 'cpu', threads });
  const judge: Judge = async (folder, kernel, baseline) => {
    const kernels = memoryShelf();
    const shelve = (source: string): Promise<string> => kernels.addKernel(Buffer.from(source));
    const task = fullEvaluation(await shelve(kernel), baseline ? await shelve(baseline) : null);
    const rules = { problem: await loadProblem(folder), policy: DEFAULT_POLICY, signal: new AbortController().signal };
    const { envelope } = await new Referee(device).measure({ id: 'bench', task, kernels, ...rules });
    if (envelope.status === 'failed') throw new Error(envelope.result.error.message);
    return envelope.result as Evaluation;
  };
  try {
    return await use(judge);
  } finally {
    await device.close();
  }
}

let peerPackages: Promise<string> | undefined;

/** What the peer imports beyond PyTorch. */
async function installPeerPackages(): Promise<string> {
  const folder = makeScratchFolder();
  await runGuarded(python, ['-m', 'pip', 'install', '--quiet', '--target', folder, 'pyyaml']);
  return folder;
}

type PeerShapes = Record<string, { samples: { end_to_end_time_ms: number }[] }>;

/**
 * Atrex-Bench's `run_eval.py` with six cases, on one thread. Its timing is cut from 110 ms a shape to 25, and its
 * profiling is left out, both in its favour. Returns the time in microseconds, or null if it refuses the kernel.
 */
export async function askPeer(folder: string, kernel: string): Promise<number | null> {
  peerPackages ??= installPeerPackages();
  const scratch = folderOf({ 'kernel.py': kernel });
  const files = ['--input', join(scratch, 'kernel.py'), '--reference-dir', folder, '--output', scratch];
  const settings = [
    '--num-correctness-cases',
    '6',
    '--warmup-iters',
    '5',
    '--bench-iters',
    '20',
    '--skip-kernel-attribution',
  ];
  const imports = [
    packagePath('bench/stand-ins/peer'),
    `${peerCheckout}/src`,
    await peerPackages,
    packagePath('src/device/driver/helper'),
  ];
  const env = {
    ...allowedEnvironment(/^ASSAY_/),
    PYTHONPATH: imports.join(':'),
    OMP_NUM_THREADS: '1',
    CUDA_VISIBLE_DEVICES: '',
  };
  const { subprocess, killTree } = spawnGuarded(
    python,
    [`${peerCheckout}/scripts/run_eval.py`, ...files, ...settings],
    { env },
  );
  const { failed, stdout, stderr } = await subprocess;
  await killTree();
  const report = /\[OUTPUT\] (.*)$/.exec(stdout)?.[1];
  if (!report) throw new Error(`the peer gave no result:\n${stderr}`);
  if (failed) return null;
  const shapes: PeerShapes = JSON.parse(readFileSync(report, 'utf8').replace(/\b(NaN|Infinity)\b/g, '0')).performance
    .shapes;
  return geometricMean(Object.values(shapes).map(({ samples }) => 1_000 * (samples[0]?.end_to_end_time_ms ?? NaN)));
}
