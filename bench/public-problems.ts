// Every public problem's reference must pass as its own kernel. The checkouts are the user's, and are only read.
import { readdir } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { LocalDevice } from '../src/device/local-device.ts';
import { kernelIdOf } from '../src/kernel/ids.ts';
import { DEFAULT_POLICY } from '../src/kernel/policy.ts';
import { loadProblem, type Problem, referenceOf } from '../src/kernel/problem.ts';
import { Referee } from '../src/kernel/referee/referee.ts';
import { explainFailure } from '../src/kernel/results.ts';
import { fullEvaluation } from '../src/kernel/task.ts';
import { InputError } from '../src/system/errors.ts';
import { runGuarded } from '../src/system/guardian.ts';
import { packagePath } from '../src/system/paths.ts';
import { supplyPython } from '../src/system/setup/python.ts';
import type { Figure } from './figure.ts';

const KERNELBENCH_PROBLEMS = 40;
const KERNELBENCH_TRAITS = ['batch norm', 'dropout', 'recurrent', 'integer input'];

const SUITES = [
  { name: 'Atrex-Bench', variable: 'ATREX_BENCH', find: atrexOperators, aim: '29 of 30' },
  { name: 'SOL-ExecBench', variable: 'SOL_EXECBENCH', find: solSamples, aim: 'all that can run on a CPU' },
  { name: 'KernelBench', variable: 'KERNELBENCH', find: smallKernelBenchProblems, aim: 'all, and at least 40' },
];

export async function publicProblems(): Promise<Figure[]> {
  const { path: python } = await supplyPython(undefined, console.error);
  const device = new LocalDevice({ python, kind: 'cpu', threads: 1 });
  const referee = new Referee(device);
  const figures: Figure[] = [];
  try {
    for (const { name, variable, find, aim } of SUITES) {
      const what = `${name} references that pass as their own kernel`;
      const checkout = process.env[variable];
      if (!checkout) {
        figures.push({ what, measured: `skipped: set ${variable}`, aim });
        continue;
      }
      const paths = await find(checkout, python);
      let passed = 0;
      for (const path of paths) {
        const failure = await failureOf(path, referee);
        if (failure) console.error(`${name} ${relative(checkout, path)}: ${failure}`);
        else passed++;
      }
      figures.push({ what, measured: `${passed} of ${paths.length}`, aim });
    }
  } finally {
    await device.close();
  }
  return figures;
}

async function failureOf(path: string, referee: Referee): Promise<string | null> {
  let problem: Problem;
  try {
    problem = await loadProblem(path);
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
  const source = referenceOf(problem);
  const { envelope } = await referee.measure({
    id: problem.name,
    // One plain case. The varied ones come on top.
    task: {
      ...fullEvaluation(kernelIdOf(source)),
      shapes: [smallestShape(problem)],
      mode: 'correctness_only',
      cases: 1,
    },
    kernels: { readKernel: async () => source, addKernel: async (added) => kernelIdOf(added) },
    problem,
    policy: DEFAULT_POLICY,
    signal: new AbortController().signal,
  });
  if (envelope.status === 'failed') return envelope.result.error.message;
  return envelope.operation === 'evaluate' && !envelope.result.correct ? explainFailure(envelope.result) : null;
}

/** By the roofline's count of work, or else by the product of a workload's axes. */
function smallestShape({ shapes, rooflines, files }: Problem): string {
  const sizes = new Map<string, number>();
  for (const [id, { flops, bytes }] of Object.entries(rooflines)) {
    sizes.set(id, secondsFor({ flops: Math.max(0, ...Object.values(flops)), bytes }));
  }
  for (const line of files['workload.jsonl']?.trim().split('\n') ?? []) {
    const { uuid, axes } = JSON.parse(line) as { uuid: string; axes: Record<string, number> };
    sizes.set(
      uuid,
      Object.values(axes).reduce((product, size) => product * size, 1),
    );
  }
  return shapes.reduce((best, id) => ((sizes.get(id) ?? Infinity) < (sizes.get(best) ?? Infinity) ? id : best));
}

/** Roughly, on one core. It only has to put problems in order. */
function secondsFor({ flops, bytes }: { flops: number; bytes: number }): number {
  return flops / 50e9 + bytes / 2e9;
}

async function filesUnder(folder: string, pattern: RegExp): Promise<string[]> {
  const paths = await readdir(folder, { recursive: true });
  return paths.flatMap((path) => (pattern.test(path) ? [join(folder, path)] : [])).sort();
}

async function atrexOperators(checkout: string): Promise<string[]> {
  return (await filesUnder(join(checkout, 'data'), /\/shapes\.json$/)).map(dirname);
}

async function solSamples(checkout: string): Promise<string[]> {
  return (await filesUnder(checkout, /^(examples|tests)\/.*\/definition\.json$/)).map(dirname);
}

/** The cheapest of levels 1 to 3, and the cheapest with each trait. */
async function smallKernelBenchProblems(checkout: string, python: string): Promise<string[]> {
  const paths = await filesUnder(join(checkout, 'KernelBench'), /^level[123]\/.*\.py$/);
  const printed = await runGuarded(python, ['-B', packagePath('bench/kernelbench_costs.py'), ...paths]);
  const costs = printed
    .split('\n')
    .map((line) => JSON.parse(line) as { path: string; traits: string[]; flops: number; bytes: number })
    .sort((a, b) => secondsFor(a) - secondsFor(b));
  const withTraits = KERNELBENCH_TRAITS.flatMap((trait) => costs.find(({ traits }) => traits.includes(trait)) ?? []);
  return [...new Set([...costs.slice(0, KERNELBENCH_PROBLEMS), ...withTraits])].map(({ path }) => path);
}
