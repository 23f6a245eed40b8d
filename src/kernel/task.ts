import { z } from 'zod';
import { KernelId } from './ids.ts';

/** One job for a device. `shapes` is null for all of the problem's. */
export const Task = z.discriminatedUnion('operation', [
  z.object({
    operation: z.literal('evaluate'),
    kernel: KernelId,
    baseline: KernelId.nullable(),
    shapes: z.array(z.string()).nullable(),
    mode: z.enum(['full', 'correctness_only']),
  }),
  z.object({
    operation: z.literal('tune'),
    kernel: KernelId,
    shapes: z.array(z.string()).nullable(),
    maxSettings: z.int(),
  }),
]);
export type Task = z.infer<typeof Task>;

export function fullEvaluation(kernel: string, baseline: string | null = null): Task {
  return { operation: 'evaluate', kernel, baseline, shapes: null, mode: 'full' };
}

/** How kernels are judged. A campaign keeps one policy from start to end. */
export type Policy = {
  atol: number;
  rtol: number;
  minImprovementPct: number;
  minRounds: number;
  /** The limit on loading a kernel, and on each of its calls. */
  timeoutSeconds: number;
};
