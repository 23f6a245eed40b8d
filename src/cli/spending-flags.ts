import { type Command, InvalidArgumentError } from 'commander';
import type { Prices } from '../agent/prices.ts';
import type { SpendingLimits } from '../machines/budget.ts';
import { integer, numeric } from './flags.ts';

const UNIT_MS: Record<string, number> = { s: 1e3, m: 6e4, h: 3.6e6, d: 8.64e7 };
const DURATION = /(\d+(?:\.\d+)?)([smhd])/g;
const DATE_AND_TIME = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d/;

/** `deadline` is in milliseconds since 1970. */
export type SpendingFlags = { tokenBudget: number; budgetUsd?: number; deadline?: number; price?: Prices };

export function withSpendingFlags(command: Command): Command {
  return command
    .option('--token-budget <n>', 'start no Session once this many tokens are spent (0: no limit)', integer(0), 0)
    .option(
      '--budget-usd <x>',
      'stop the Agents once they have cost this much',
      numeric((value) => value > 0, 'a number above 0'),
    )
    .option(
      '--deadline <when>',
      'stop the Agents after a time such as 8h or 1h30m, or at one such as 2030-01-31T08:00',
      moment,
    )
    .option(
      '--price <model=in,out>',
      "a model's dollars for a million tokens: input, output[, cache read, cache write] (repeatable)",
      price,
    );
}

export function spendingLimitsOf({ tokenBudget, budgetUsd, deadline, price }: SpendingFlags): SpendingLimits {
  return {
    tokens: tokenBudget || null,
    usd: budgetUsd ?? null,
    deadlineMs: deadline === undefined ? null : Math.max(0, deadline - Date.now()),
    prices: price ?? {},
  };
}

function moment(text: string): number {
  const parts = [...text.matchAll(DURATION)].map(([, count, unit = '']) => Number(count) * (UNIT_MS[unit] ?? 0));
  const isDuration = parts.length > 0 && !text.replace(DURATION, '').trim();
  const at = isDuration ? parts.reduce((sum, part) => sum + part, Date.now()) : timeOf(text);
  if (Number.isFinite(at)) return at;
  throw new InvalidArgumentError(
    'It must be a duration such as 90m or 8h, or a date and time such as 2030-01-31T08:00.',
  );
}

/** `Date.parse` alone would take 30 February for a day in March. */
function timeOf(text: string): number {
  const [, day = ''] = DATE_AND_TIME.exec(text) ?? [];
  return new Date(day).toJSON()?.startsWith(day) ? Date.parse(text) : NaN;
}

/** Cached input costs as much as any other unless it is stated, which can only overstate a cache read. */
function price(text: string, earlier: Prices = {}): Prices {
  const [, model, list = ''] = /^(.+)=((?:\d*\.?\d+, ?){1,3}\d*\.?\d+)$/.exec(text) ?? [];
  if (!model) throw new InvalidArgumentError('It must be like my-model=3,15 or my-model=3,15,0.3,3.75.');
  const [input = 0, output = 0, cacheRead = input, cacheWrite = input] = list.split(',').map(Number);
  return { ...earlier, [model]: { input, output, cacheRead, cacheWrite } };
}
