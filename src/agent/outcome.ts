import { z } from 'zod';

export const AgentEnding = z.enum([
  /** It ended its turn. */
  'finished',
  /** It broke off, or the model rejects its conversation. Either way it needs a new one. */
  'crashed',
  /** It gave up because its own replies, not a subagent's, kept passing the model's output limit. */
  'output_limit',
  /** Waiting may cure these three. */
  'rate_limit',
  'overload',
  'unreachable',
  /** These two wait for the operator, or for `retryAfterMs`: a plan or balance is used up, or a login has expired. */
  'quota',
  'login',
  /** These two would fail in the same way every time: a wrong key, and any other fault in how it is set up. */
  'authentication',
  'unusable',
]);

export const AgentOutcome = z.object({
  ending: AgentEnding,
  /** Its last words, or the cause and what to do about it. */
  detail: z.string(),
  retryAfterMs: z.number().optional(),
});
export type AgentOutcome = z.infer<typeof AgentOutcome>;

/** Assay ends an Agent itself if its Session is revoked, or if the watchdog finds a violation. */
export const Conclusion = AgentOutcome.extend({ ending: z.enum([...AgentEnding.options, 'violation', 'revoked']) });
export type Conclusion = z.infer<typeof Conclusion>;
