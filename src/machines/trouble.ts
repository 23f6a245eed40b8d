import { z } from 'zod';
import type { Finding } from '../kernel/finding.ts';
import type { Ending, SessionEnded } from './session.ts';

/**
 * Why work cannot go on, through no fault of a kernel or an Agent, and what the run is to do: try again soon,
 * pause for the operator, finish because a budget is spent, or stop because trying again would not help.
 */
export const Trouble = z.object({
  reason: z.string(),
  remedy: z.enum(['retry', 'pause', 'finish', 'stop']),
  retryAfterMs: z.number().optional(),
});
export type Trouble = z.infer<typeof Trouble>;

const REMEDIES: Partial<Record<Ending, Trouble['remedy']>> = {
  rate_limit: 'retry',
  overload: 'retry',
  unreachable: 'retry',
  failed: 'retry',
  quota: 'pause',
  login: 'pause',
  over_budget: 'finish',
  authentication: 'stop',
  unusable: 'stop',
};

export function troubleOf(finding: Finding): Trouble {
  const isPassing = finding.outcome === 'not_established' && finding.cause === 'infrastructure';
  return { reason: finding.reason, remedy: isPassing ? 'retry' : 'stop' };
}

/** Null if the ending is the Agent's own affair. */
export function troubleAfter({
  ending,
  detail,
  retryAfterMs,
}: Pick<SessionEnded, 'ending' | 'detail' | 'retryAfterMs'>): Trouble | null {
  const remedy = REMEDIES[ending];
  return remedy ? { reason: detail, remedy, ...(retryAfterMs !== undefined && { retryAfterMs }) } : null;
}
