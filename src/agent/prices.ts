import { calcPrice } from '@pydantic/genai-prices';
import type { Tokens } from './adapter.ts';

/** By model, the dollars for a million tokens. These come before the published list prices. */
export type Prices = Record<string, Omit<Tokens, 'cacheWriteHour'>>;

const NO_TOKENS = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** The cost of one response, since its size can change the rate. Null if the model's price is not known. */
export function costOf(model: string, tokens: Tokens, prices: Prices): number | null {
  const { input, output, cacheRead, cacheWrite, cacheWriteHour } = tokens;
  const [, stated] = Object.entries(prices).find(([name]) => bare(name) === bare(model)) ?? [];
  if (stated) {
    const cached = cacheRead * stated.cacheRead + cacheWrite * stated.cacheWrite;
    return (input * stated.input + output * stated.output + cached) / 1e6;
  }
  const usage = {
    input_tokens: input + cacheRead + cacheWrite,
    output_tokens: output,
    cache_read_tokens: cacheRead,
    cache_write_tokens: cacheWrite,
    ...(cacheWriteHour && { cache_write_1h_tokens: cacheWriteHour }),
  };
  return calcPrice(usage, bare(model))?.total_price ?? null;
}

/** Why a dollar budget cannot be kept with this model; null if it can. */
export function objectionToModel(model: string, prices: Prices): string | null {
  if (costOf(model, NO_TOKENS, prices) !== null) return null;
  return `--budget-usd cannot be kept, because the price of the model "${model}" is not known. Give --model its full name, or state the dollars for a million tokens with --price ${model}=INPUT,OUTPUT`;
}

/** Without the provider, as in `anthropic/claude-sonnet-4-5`. */
function bare(model: string): string {
  return model.slice(model.lastIndexOf('/') + 1);
}
