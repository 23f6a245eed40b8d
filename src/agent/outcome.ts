import { z } from 'zod';

export const AgentOutcome = z.object({
  /**
   * `finished`: it ended its turn. `crashed`: it broke off, and its conversation cannot be trusted to go on.
   * `unavailable`: its model could not be had, which waiting may cure. `refused`: only the operator can cure it.
   */
  ending: z.enum(['finished', 'crashed', 'unavailable', 'refused']),
  detail: z.string(),
});
export type AgentOutcome = z.infer<typeof AgentOutcome>;
