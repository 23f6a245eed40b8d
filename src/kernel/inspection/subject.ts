// The two ways to reach a kernel: in a warm process of the referee's, or in a program that a tool starts.
import { z } from 'zod';
import type { Device, DeviceFacts, Executed } from '../../device/device.ts';
import { InputError } from '../../system/errors.ts';
import { type KernelShelf, openBench, type Rules } from '../referee/job.ts';
import { subjectFiles } from '../referee/subject.ts';

export type InspectionJob = Rules & { kernels: KernelShelf };
export type Subject = { device: Device; facts: DeviceFacts; job: InspectionJob; source: Uint8Array; shape: string };

/** The kernel is to blame, so this becomes a result. */
export class KernelFault extends Error {
  constructor(
    message: string,
    readonly printed = '',
  ) {
    super(message);
  }
}

export const vendorOf = (arch: string): 'nvidia' | 'amd' | 'cpu' =>
  arch.startsWith('sm_') ? 'nvidia' : arch.startsWith('gfx') ? 'amd' : 'cpu';

/** Calls a function of the driver's `inspection` package. */
export async function ask<T>(subject: Subject, what: string, options: object, schema: z.ZodType<T>): Promise<T> {
  const { device, job, shape, source } = subject;
  const answer = await openBench(device, job, [source], (bench) => bench.inspect(0, shape, what, options));
  if ('fault' in answer) throw new KernelFault(answer.fault, answer.printed);
  return validated(answer.found, schema);
}

export type Tool = {
  /** Comes before Python on the command line. */
  argv: string[];
  environment?: Record<string, string>;
  collect?: string[];
  /** How to get it. */
  advice?: string;
};

const ANSWER = 'answer.json';
const NOT_FOUND = 127;
/** Profilers and sanitizers slow a call down many times over, and Python has yet to start. */
const PATIENCE = 5;
const LEAST_SECONDS = 60;

/** NVIDIA's and AMD's installers leave these off the PATH. */
const FIND_TOOL = `
PATH="$PATH:\${CUDA_HOME:-/usr/local/cuda}/bin:/opt/rocm/bin"
for folder in $(ls -dr /opt/nvidia/nsight-compute/*/ 2>/dev/null); do PATH="$PATH:$folder"; done
exec "$@"`;

/** Runs a step of the driver's `inspection` program on the kernel, under a tool. */
export async function runUnder(tool: Tool, subject: Subject, step: string, options: object): Promise<Executed> {
  const { device, facts, job, shape, source } = subject;
  const program = ['python3', '-m', 'assay_driver.inspection', step, JSON.stringify(options)];
  const executed = await device.execute(
    {
      argv: ['sh', '-c', FIND_TOOL, 'sh', ...tool.argv, ...program],
      files: subjectFiles(job.problem, shape, source, facts),
      environment: tool.environment ?? {},
      seconds: Math.max(LEAST_SECONDS, PATIENCE * job.policy.timeoutSeconds),
      collect: [ANSWER, ...(tool.collect ?? [])],
    },
    job.signal,
  );
  if (executed.exitCode === NOT_FOUND && tool.advice) throw new InputError(tool.advice);
  return executed;
}

export const textOf = ({ files }: Executed, name: string): string => Buffer.from(files[name] ?? []).toString();

const Answer = z.union([z.object({ fault: z.string() }), z.object({ found: z.unknown() })]);

/** What the step returned. Throws KernelFault if it failed or never ended. */
export function answerOf<T>(executed: Executed, schema: z.ZodType<T>): T {
  const printed = `${executed.stdout}${executed.stderr}`;
  if (executed.timedOut) throw new KernelFault('the kernel ran out of time', printed);
  let written: unknown;
  try {
    written = JSON.parse(textOf(executed, ANSWER));
  } catch {
    const how = executed.exitCode === null ? 'was killed' : `ended with status ${executed.exitCode}`;
    throw new KernelFault(`the kernel's process ${how} before the call returned`, printed);
  }
  const answer = validated(written, Answer);
  if ('fault' in answer) throw new KernelFault(answer.fault, printed);
  return validated(answer.found, schema);
}

function validated<T>(found: unknown, schema: z.ZodType<T>): T {
  const { success, data, error } = schema.safeParse(found);
  if (!success) throw new KernelFault(`the kernel's process gave a malformed answer: ${z.prettifyError(error)}`);
  return data;
}
