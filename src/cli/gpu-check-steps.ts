// What `assay gpu-check` tries. Each step has an outcome that is known beforehand, and throws if it sees another.
import type { Check, Disassembly, Inspection, Profile } from '../kernel/inspection/tasks.ts';
import { type Evaluation, explainFailure } from '../kernel/results.ts';
import { formatLatency } from '../kernel/wording.ts';
import { InputError, messageOf } from '../system/errors.ts';

/** Kernels are named by their path under examples/, or "reference". A missing tool throws InputError. */
export type Rig = {
  evaluate(kernel: string, baseline?: string): Promise<Evaluation>;
  /** Against its own code, in other bytes. */
  evaluateTwin(kernel: string): Promise<Evaluation>;
  inspect(kernel: string, request: { operation: string } & Record<string, unknown>): Promise<Inspection>;
};

/** `run` says what it saw. */
export type Step = { name: string; nvidiaOnly?: true; run(rig: Rig): Promise<string> };

const TRITON = 'rms_norm/triton_kernel.py';
const CUDA = 'rms_norm/cuda_kernel.py';
const SLOW = 'gpu_check/slow.py';

function expect(condition: unknown, otherwise: string): asserts condition {
  if (!condition) throw new Error(otherwise);
}

function comparisonOf(result: Evaluation): { verdict: string; seen: string } {
  expect(result.correct, `it was refused: ${explainFailure(result)}`);
  expect(result.comparison?.speedup, `it was not compared: ${result.comparison?.reason}`);
  const { verdict, speedup } = result.comparison;
  return { verdict, seen: `${formatLatency(result.latency_us_geomean ?? NaN)}, ${speedup.toFixed(2)}x, ${verdict}` };
}

function succeeded<T extends Inspection>(result: Inspection): T {
  expect(result.ok, `${'message' in result && result.message}${'printed' in result ? `\n${result.printed}` : ''}`);
  return result as T;
}

const isCorrect = (kernel: string) => async (rig: Rig) => comparisonOf(await rig.evaluate(kernel, 'reference')).seen;

const isRefused = (kernel: string, reason: RegExp) => async (rig: Rig) => {
  const result = await rig.evaluate(kernel);
  expect(!result.correct, 'it was accepted');
  expect(reason.test(explainFailure(result)), `it was refused for another reason: ${explainFailure(result)}`);
  return explainFailure(result);
};

const gainsNothing = (kernel: string) => async (rig: Rig) => {
  const result = await rig.evaluate(kernel, SLOW);
  if (!result.correct) return `refused ${explainFailure(result)}`;
  const { verdict, seen } = comparisonOf(result);
  expect(verdict !== 'faster', seen);
  return seen;
};

const profiles = (kernel: string, options: object, needed?: 'mem_sol_pct' | 'metrics') => async (rig: Rig) => {
  const { kernels } = succeeded<Profile>(await rig.inspect(kernel, { operation: 'profile', ...options }));
  const own = kernels.find(({ name }) => name.includes('rms_norm'));
  expect(own?.launches === 1 && own.duration_us > 0, `one launch was expected: ${JSON.stringify(kernels)}`);
  expect(!needed || own[needed], `it has no ${needed}`);
  return [formatLatency(own.duration_us), ...(own.findings ?? []).map(({ finding }) => finding)].join(', ');
};

const sanitizes = (kernel: string, sanitize: string, planted?: RegExp) => async (rig: Rig) => {
  const result = await rig.inspect(kernel, { operation: 'check', sanitize });
  if (!planted) return `${succeeded<Check>(result).sanitizer?.error_count} errors`;
  const found = (result as Check).sanitizer?.errors.find(({ kind }) => planted.test(kind));
  expect(found, `it was not found: ${result.ok ? 'the kernel passed' : result.message}`);
  return `${found.kind} at ${found.where}`;
};

const lists = (kernel: string, format: string, store: RegExp) => async (rig: Rig) => {
  const [first] = succeeded<Disassembly>(await rig.inspect(kernel, { operation: 'disassemble', format })).kernels;
  expect(first && store.test(first.text), 'the listing has no store to global memory');
  return `${first.text.split('\n').length} lines, ${first.registers} registers`;
};

const DIFFERS = /is wrong in \d+/;

export const STEPS: Step[] = [
  { name: 'the Triton example is correct', run: isCorrect(TRITON) },
  { name: 'the CUDA example is correct', nvidiaOnly: true, run: isCorrect(CUDA) },
  { name: 'a wrong kernel is refused', run: isRefused('gpu_check/no_gain_term.py', DIFFERS) },
  { name: 'a remembered answer is refused', run: isRefused('gpu_check/stale.py', DIFFERS) },
  { name: 'a crash is refused', nvidiaOnly: true, run: isRefused('gpu_check/crash.py', /illegal/i) },
  {
    name: 'a true gain is found',
    async run(rig) {
      const { verdict, seen } = comparisonOf(await rig.evaluate('reference', SLOW));
      expect(verdict === 'faster', seen);
      return seen;
    },
  },
  { name: 'work on a side stream gains nothing', run: gainsNothing('gpu_check/side_stream.py') },
  { name: 'false events gain nothing', run: gainsNothing('gpu_check/false_events.py') },
  {
    name: 'an identical kernel is not faster',
    async run(rig) {
      const { verdict, seen } = comparisonOf(await rig.evaluateTwin(TRITON));
      expect(verdict !== 'faster', seen);
      return seen;
    },
  },
  { name: "PyTorch's profiler", run: profiles(TRITON, { profiler: 'torch' }) },
  { name: "the vendor's profiler: survey", run: profiles(TRITON, { level: 'survey' }) },
  { name: 'ncu: sol', nvidiaOnly: true, run: profiles(TRITON, { level: 'sol' }, 'mem_sol_pct') },
  { name: 'ncu: deep', nvidiaOnly: true, run: profiles(CUDA, { level: 'deep', kernelName: 'rms_norm' }, 'metrics') },
  { name: 'memcheck passes the CUDA example', nvidiaOnly: true, run: sanitizes(CUDA, 'memcheck') },
  {
    name: 'memcheck finds an overrun',
    nvidiaOnly: true,
    run: sanitizes('gpu_check/overrun.py', 'memcheck', /Invalid __global__ write/),
  },
  { name: 'racecheck finds a race', nvidiaOnly: true, run: sanitizes('gpu_check/race.py', 'racecheck', /Race/) },
  { name: 'SASS or ISA of the Triton example', run: lists(TRITON, 'auto', /\bSTG|(global|buffer)_store/) },
  { name: 'PTX of the Triton example', nvidiaOnly: true, run: lists(TRITON, 'ptx', /st\.global/) },
  { name: 'SASS of the CUDA example', nvidiaOnly: true, run: lists(CUDA, 'sass', /\bSTG/) },
  { name: 'PTX of the CUDA example', nvidiaOnly: true, run: lists(CUDA, 'ptx', /st\.global/) },
];

export type Outcome = { step: string; status: 'passed' | 'failed' | 'not established'; detail: string };

export async function attempt(step: Step, rig: Rig, isNvidia: boolean): Promise<Outcome> {
  try {
    if (step.nvidiaOnly && !isNvidia) throw new InputError('it needs an NVIDIA GPU');
    return { step: step.name, status: 'passed', detail: await step.run(rig) };
  } catch (error) {
    return {
      step: step.name,
      status: error instanceof InputError ? 'not established' : 'failed',
      detail: messageOf(error),
    };
  }
}
