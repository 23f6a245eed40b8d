import { z } from 'zod';
import { KernelId, RecordId } from './ids.ts';

/** A measured speed-up, with its 95% interval. */
export const Gain = z.object({ speedup: z.number(), interval: z.tuple([z.number(), z.number()]) });
export type Gain = z.infer<typeof Gain>;

/** A kernel that has earned its place, and the evidence for it. */
export const Version = z.object({
  number: z.int(),
  kernel: KernelId,
  origin: z.enum(['reference', 'starting kernel', 'episode']),
  summary: z.string(),
  latencyUs: z.number(),
  /** The share of the device's peak, if that can be told. */
  utilisationPct: z.number().nullable(),
  /** Over the version before it. */
  gain: Gain.nullable(),
  record: RecordId,
});
export type Version = z.infer<typeof Version>;
