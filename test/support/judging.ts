import { afterAll } from 'vitest';
import { LocalDevice } from '../../src/device/local-device.ts';
import { DEFAULT_POLICY } from '../../src/kernel/policy.ts';
import { loadProblem } from '../../src/kernel/problem.ts';
import { memoryShelf } from '../../src/kernel/referee/job.ts';
import { Referee } from '../../src/kernel/referee/referee.ts';
import { tempFolder } from './folders.ts';
import { PROBLEM } from './problems.ts';
import { python } from './programs.ts';

export const POLICY = { ...DEFAULT_POLICY, timeoutSeconds: 60 };

/** One warm referee for a whole test file. */
export function startJudging(options = {}) {
  const device = new LocalDevice({ python, kind: 'cpu', threads: 1, ...options });
  afterAll(() => device.close());
  const referee = new Referee(device);
  const kernels = memoryShelf();

  /** The problem is `problem`, or else the usual one with `files` replaced. */
  async function rulesOf({ problem = null, files = {}, policy = {}, signal = new AbortController().signal } = {}) {
    return {
      problem: problem ?? (await loadProblem(tempFolder({ ...PROBLEM, ...files }))),
      policy: { ...POLICY, ...policy },
      signal,
    };
  }

  async function judge(source: string | Uint8Array, { baseline = null, task = {}, ...options } = {}) {
    const ids = {
      kernel: await kernels.addKernel(Buffer.from(source)),
      baseline: baseline && (await kernels.addKernel(Buffer.from(baseline))),
    };
    const job = { id: 'job', task: { operation: 'evaluate', shapes: null, mode: 'full', ...ids, ...task }, kernels };
    return (await referee.measure({ ...job, ...(await rulesOf(options)) })).envelope.result;
  }
  return { judge, rulesOf, referee, device, kernels };
}
