import { randomInt } from 'node:crypto';
import type { Device, DeviceFacts } from '../../device/device.ts';
import { randomHex } from '../../system/digest.ts';
import { InputError } from '../../system/errors.ts';
import { kernelIdOf } from '../ids.ts';
import type { Problem } from '../problem.ts';
import type { Diagnostic, Envelope } from '../results.ts';
import type { Policy, Task } from '../task.ts';
import { applySetting, countSettings, findTunables, sampleSettings } from '../tunables.ts';
import { Contest } from './contest.ts';
import { evaluate } from './evaluate.ts';
import { race } from './tune.ts';

/** Where kernels are kept, by id. */
export type KernelShelf = {
  readKernel(id: string): Promise<Uint8Array>;
  addKernel(source: Uint8Array): Promise<string>;
};

export type Job = {
  id: string;
  task: Task;
  problem: Problem;
  policy: Policy;
  kernels: KernelShelf;
  signal: AbortSignal;
};

/** Kept beside a result but never shown to an Agent. The seeds of all inputs derive from `secret`. */
export type Evidence = { device: DeviceFacts; secret: string; modelSeed: number; policy: Policy };
export type Measurement = { envelope: Envelope; evidence: Evidence | null };

export class Referee {
  constructor(private readonly device: Device) {}

  /** One case on each shape: null if the kernel passes. Throws InputError if the problem itself is faulty. */
  async tryOut(kernel: Uint8Array, job: Pick<Job, 'problem' | 'policy' | 'signal'>): Promise<Diagnostic | null> {
    const { result } = await this.#hold(job, job.problem.shapes, [kernel], async (contest) => {
      await contest.check(contest.sides, 1);
      return contest.sides[0]?.failure ?? null;
    });
    return result;
  }

  /** A wrong kernel is a result, and so is a faulty problem. Only a failure of the machinery throws. */
  async measure(job: Job): Promise<Measurement> {
    const { id, task } = job;
    try {
      return await (task.operation === 'tune' ? this.#tune(job, task) : this.#evaluate(job, task));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { envelope: unmeasured(id, task, 'input', error.message), evidence: null };
    }
  }

  async #evaluate(job: Job, task: Extract<Task, { operation: 'evaluate' }>): Promise<Measurement> {
    const shapes = task.shapes ?? job.problem.shapes;
    const input_scope = shapes.length === job.problem.shapes.length ? 'contract' : 'custom';
    const ids = task.baseline ? [task.kernel, task.baseline] : [task.kernel];
    const sources = await Promise.all(ids.map((id) => job.kernels.readKernel(id)));
    const { result, evidence } = await this.#hold(job, shapes, sources, (contest) =>
      evaluate(contest, job.policy, { mode: task.mode, input_scope }),
    );
    if (result.comparison && task.kernel === task.baseline) {
      result.comparison = { ...result.comparison, verdict: 'undecided', reason: 'the two kernels are the same bytes' };
    }
    return { envelope: { operation: 'evaluate', status: 'completed', result, ...identify(job.id, task) }, evidence };
  }

  async #tune(job: Job, task: Extract<Task, { operation: 'tune' }>): Promise<Measurement> {
    const source = Buffer.from(await job.kernels.readKernel(task.kernel)).toString();
    const tunables = findTunables(source);
    if (!tunables.length)
      throw new InputError('the kernel declares nothing to tune. Add lines like: UNROLL = 2  # tune: 1, 2, 4');
    const settings = sampleSettings(tunables, task.maxSettings, randomInt);
    const sources = settings.map((setting) => Buffer.from(applySetting(source, setting)));
    const entries = sources.map((variant, at) => ({ kernel_id: kernelIdOf(variant), parameters: settings[at] ?? {} }));
    for (const variant of sources) await job.kernels.addKernel(variant);

    const shapes = task.shapes ?? job.problem.shapes;
    const { result: trials, evidence } = await this.#hold(job, shapes, sources, (contest) => race(contest, entries));
    const best = trials.find(({ failure }) => !failure) ?? null;
    const result = { correct: best !== null, best, trials, exhaustive: settings.length === countSettings(tunables) };
    return { envelope: { operation: 'tune', status: 'completed', result, ...identify(job.id, task) }, evidence };
  }

  #hold<T>(
    { problem, policy, signal }: Pick<Job, 'problem' | 'policy' | 'signal'>,
    shapes: string[],
    kernels: Uint8Array[],
    play: (contest: Contest) => Promise<T>,
  ): Promise<{ result: T; evidence: Evidence }> {
    const secret = randomHex();
    const setup = {
      files: problem.files,
      shapes,
      kernels,
      modelSeed: randomInt(2 ** 32),
      seconds: policy.timeoutSeconds,
    };
    return this.device.withBench(setup, signal, async (bench) => ({
      result: await play(new Contest(bench, shapes, kernels.length, policy, secret)),
      evidence: { device: bench.facts, secret, modelSeed: setup.modelSeed, policy },
    }));
  }
}

export function unmeasured(id: string, task: Task, cause: 'input' | 'infrastructure', message: string): Envelope {
  const result = { correct: null, error: { class: cause, message } };
  return { operation: task.operation, status: 'failed', result, ...identify(id, task) };
}

function identify(id: string, task: Task): Pick<Envelope, 'gateway_record_id' | 'kernel_id' | 'baseline_kernel_id'> {
  const baseline = task.operation === 'evaluate' ? task.baseline : null;
  return { gateway_record_id: id, kernel_id: task.kernel, ...(baseline && { baseline_kernel_id: baseline }) };
}
