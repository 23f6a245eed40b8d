import { z } from 'zod';

/** `tokens` are input, cached input and output together. `usd` leaves out the `unpricedTokens` among them. */
export const Spending = z.object({ tokens: z.number(), usd: z.number(), unpricedTokens: z.number() });
export type Spending = z.infer<typeof Spending>;

export const NOTHING_SPENT: Spending = { tokens: 0, usd: 0, unpricedTokens: 0 };

export function sumOf(all: Spending[]): Spending {
  const total = (field: keyof Spending): number => all.reduce((sum, each) => sum + each[field], 0);
  // Rounded, so that the order of the terms leaves no trace.
  return { tokens: total('tokens'), usd: Number(total('usd').toFixed(9)), unpricedTokens: total('unpricedTokens') };
}
