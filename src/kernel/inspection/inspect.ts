import type { Device } from '../../device/device.ts';
import { InputError } from '../../system/errors.ts';
import { selectShapes } from '../problem.ts';
import { clip } from './bounds.ts';
import { check } from './check.ts';
import { runCommand } from './dev.ts';
import { disassemble } from './disassemble.ts';
import { profile } from './profile.ts';
import { type InspectionJob, KernelFault } from './subject.ts';
import type { Inspection, InspectionTask } from './tasks.ts';

const MESSAGE_BYTES = 12_000;
const PRINTED_BYTES = 4_000;

/** A kernel that fails is a result. A missing tool, or a request that the device cannot meet, throws InputError. */
export async function inspect(device: Device, job: InspectionJob, task: InspectionTask): Promise<Inspection> {
  if (task.operation === 'dev') return runCommand(device, job, task);
  selectShapes(job.problem.shapes, [task.shape]);
  if (job.problem.ranks > 1)
    throw new InputError(`${task.operation} takes a problem of one rank; use dev for this one`);
  const source = await job.kernels.readKernel(task.kernel);
  const subject = { device, facts: await device.facts(), job, source, shape: task.shape };
  try {
    if (task.operation === 'profile') return await profile(subject, task);
    return await (task.operation === 'check' ? check(subject, task) : disassemble(subject, task));
  } catch (error) {
    if (!(error instanceof KernelFault)) throw error;
    const printed = clip(error.printed.trim(), PRINTED_BYTES, 'end');
    return { ok: false, message: clip(error.message, MESSAGE_BYTES), ...(printed && { printed }) };
  }
}
