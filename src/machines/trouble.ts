import { z } from 'zod';
import type { Finding } from '../kernel/finding.ts';

/** Why work cannot go on, through no fault of a kernel. Waiting may cure it, unless it is fatal. */
export const Trouble = z.object({ reason: z.string(), fatal: z.boolean() });
export type Trouble = z.infer<typeof Trouble>;

export function troubleOf(finding: Finding): Trouble {
  return {
    reason: finding.reason,
    fatal: !(finding.outcome === 'not_established' && finding.cause === 'infrastructure'),
  };
}
