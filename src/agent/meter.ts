import type { AgentEvent, Tokens } from './adapter.ts';
import { costOf, type Prices } from './prices.ts';
import { NOTHING_SPENT, type Spending, sumOf } from './spending.ts';

export function spendingOn(model: string, counts: Tokens, prices: Prices): Spending {
  const tokens = counts.input + counts.output + counts.cacheRead + counts.cacheWrite;
  const usd = costOf(model, counts, prices);
  return { tokens, usd: usd ?? 0, unpricedTokens: usd === null ? tokens : 0 };
}

/** Adds up what one invocation is billed. */
export class Meter {
  readonly #responses = new Map<string, Spending>();
  #total = NOTHING_SPENT;

  constructor(private readonly prices: Prices) {}

  get total(): Spending {
    return this.#total;
  }

  count({ response, model, tokens }: Extract<AgentEvent, { type: 'billed' }>): void {
    const spent = spendingOn(model, tokens, this.prices);
    const earlier = this.#responses.get(response) ?? NOTHING_SPENT;
    const refund = { tokens: -earlier.tokens, usd: -earlier.usd, unpricedTokens: -earlier.unpricedTokens };
    this.#responses.set(response, spent);
    this.#total = sumOf([this.#total, refund, spent]);
  }
}
