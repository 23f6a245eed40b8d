import { probeDeviceKind } from '../device/environment.ts';
import { LocalDevice } from '../device/local-device.ts';
import { newRecordId } from '../kernel/ids.ts';
import { inspect } from '../kernel/inspection/inspect.ts';
import { vendorOf } from '../kernel/inspection/subject.ts';
import { InspectionTask } from '../kernel/inspection/tasks.ts';
import { DEFAULT_POLICY } from '../kernel/policy.ts';
import { loadProblem, readKernel } from '../kernel/problem.ts';
import { memoryShelf } from '../kernel/referee/job.ts';
import { Referee } from '../kernel/referee/referee.ts';
import type { Evaluation } from '../kernel/results.ts';
import { fullEvaluation } from '../kernel/task.ts';
import { ExitStatus, InputError } from '../system/errors.ts';
import { packagePath } from '../system/paths.ts';
import { supplyPython } from '../system/setup/python.ts';
import { requireLinux } from '../system/setup/system-tools.ts';
import { attempt, type Outcome, type Rig, STEPS } from './gpu-check-steps.ts';
import { print, printJson, tell } from './terminal.ts';

/** Tries the whole GPU path on kernels whose verdicts are known. */
export async function gpuCheck(flags: { python?: string; json?: boolean }, signal: AbortSignal): Promise<number> {
  requireLinux();
  if (probeDeviceKind() !== 'cuda') {
    throw new InputError(
      'there is no GPU to check: neither /dev/nvidiactl nor /dev/kfd exists, or CUDA_VISIBLE_DEVICES hides them all',
    );
  }
  const python = (await supplyPython(flags.python, tell)).path;
  const device = new LocalDevice({ python, kind: 'cuda', threads: 1 });
  const statuses = new Set<Outcome['status']>();
  try {
    const { name, arch, confined, versions } = await device.facts();
    const software = Object.entries(versions).map((version) => version.join(' '));
    tell(`Checking ${name} (${arch}), ${confined ? 'confined' : 'unconfined'}, with ${software.join(', ')}`);
    const rig = await rigOn(device, signal);
    for (const step of STEPS) {
      const outcome = await attempt(step, rig, vendorOf(arch) === 'nvidia');
      signal.throwIfAborted();
      statuses.add(outcome.status);
      if (flags.json) printJson(outcome);
      else print(describe(outcome));
    }
  } finally {
    await device.close();
  }
  if (statuses.has('failed')) return ExitStatus.failed;
  return statuses.has('not established') ? ExitStatus.notEstablished : ExitStatus.done;
}

export async function rigOn(device: LocalDevice, signal: AbortSignal): Promise<Rig> {
  const problem = await loadProblem(packagePath('examples/rms_norm'));
  const job = { problem, policy: DEFAULT_POLICY, kernels: memoryShelf(), signal };

  async function shelve(name: string, suffix = ''): Promise<string> {
    const source = await readKernel(name === 'reference' ? name : packagePath('examples', name), problem);
    return job.kernels.addKernel(Buffer.concat([source, Buffer.from(suffix)]));
  }

  async function evaluate(kernel: string, baseline: string | null): Promise<Evaluation> {
    const task = fullEvaluation(kernel, baseline);
    const { envelope } = await new Referee(device).measure({ ...job, id: newRecordId(), task });
    // The problem is Assay's own, so there is no request to blame.
    if (envelope.status === 'failed') throw new Error(envelope.result.error.message);
    return envelope.result as Evaluation;
  }

  return {
    evaluate: async (kernel, baseline) => evaluate(await shelve(kernel), baseline ? await shelve(baseline) : null),
    evaluateTwin: async (kernel) => evaluate(await shelve(kernel, '# A twin.\n'), await shelve(kernel)),
    inspect: async (kernel, request) =>
      inspect(device, job, InspectionTask.parse({ ...request, kernel: await shelve(kernel), shape: 'prefill' })),
  };
}

/** One line, unless the cause of something that did not pass takes more. */
function describe({ step, status, detail }: Outcome): string {
  const said = status === 'passed' ? detail.split('\n')[0] : detail.replaceAll('\n', '\n    ');
  return `${status.padEnd(15)} ${step}: ${said}`;
}
