import { readFileSync } from 'node:fs';
import { inspect } from '../../src/kernel/inspection/inspect.ts';
import { InspectionTask } from '../../src/kernel/inspection/tasks.ts';
import { loadProblem } from '../../src/kernel/problem.ts';
import { POLICY, startJudging } from './judging.ts';

export const example = (path: string) => readFileSync(`examples/${path}.py`, 'utf8');

/** A kernel for examples/rms_norm. `body` is the rest of `forward(self, x, gain)`. */
export const rmsKernel = (body: string, preamble = '') => `import torch
${preamble}
class Model(torch.nn.Module):
    def __init__(self, eps):
        super().__init__()

    def forward(self, x, gain):
${body.replace(/^/gm, '        ')}
`;

/** One warm device for a whole test file, on the problem examples/rms_norm. */
export async function startInspecting() {
  const { device, kernels } = startJudging();
  const problem = await loadProblem('examples/rms_norm');
  const job = { id: 'job', problem, policy: POLICY, kernels, signal: new AbortController().signal };

  async function look(operation: string, source: string, options = {}, { on = device, ...changes } = {}) {
    const kernel = await kernels.addKernel(Buffer.from(source));
    return inspect(
      on,
      { ...job, ...changes },
      InspectionTask.parse({ operation, kernel, shape: 'decode', ...options }),
    );
  }

  async function dev(argv: string[], { files = {}, ...options } = {}) {
    const ids = {};
    for (const [path, content] of Object.entries(files)) ids[path] = await kernels.addKernel(Buffer.from(content));
    return inspect(device, job, InspectionTask.parse({ operation: 'dev', argv, files: ids, ...options }));
  }
  return { device, job, look, dev };
}
