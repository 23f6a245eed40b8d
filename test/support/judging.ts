import { afterAll } from 'vitest';
import { LocalDevice } from '../../src/device/local-device.ts';
import { kernelIdOf } from '../../src/kernel/ids.ts';
import { Referee } from '../../src/kernel/referee/referee.ts';
import { PROBLEM } from './problems.ts';
import { python } from './programs.ts';

export const POLICY = { atol: 0.01, rtol: 0.05, minImprovementPct: 1, minRounds: 2, timeoutSeconds: 60 };

/** One warm referee for a whole test file. */
export function startJudging(threads = 1) {
  const device = new LocalDevice({ python, threads });
  afterAll(() => device.close());
  const referee = new Referee(device);
  const sources = new Map<string, Uint8Array>();
  const kernels = {
    readKernel: async (id: string) => sources.get(id),
    addKernel: async (source: Uint8Array) => sources.set(kernelIdOf(source), source) && kernelIdOf(source),
  };

  async function judge(
    source: string,
    { baseline = null, files = {}, policy = {}, task = {}, signal = new AbortController().signal } = {},
  ) {
    const all = { ...PROBLEM, ...files };
    const problem = { name: 'test', files: all, shapes: Object.keys(JSON.parse(all['shapes.json'])) };
    const ids = {
      kernel: await kernels.addKernel(Buffer.from(source)),
      baseline: baseline && (await kernels.addKernel(Buffer.from(baseline))),
    };
    const job = {
      id: 'job',
      task: { operation: 'evaluate', shapes: null, mode: 'full', ...ids, ...task },
      problem,
      kernels,
      signal,
    };
    return (await referee.measure({ ...job, policy: { ...POLICY, ...policy } })).envelope.result;
  }
  return { judge, referee, sources };
}
