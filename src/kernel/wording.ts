// How measurements read in commit messages, prompts and progress.
import type { Gain } from './version.ts';

export function formatGain({ speedup, interval: [low, high] }: Gain): string {
  return `${speedup.toFixed(2)}x (${low.toFixed(2)} to ${high.toFixed(2)})`;
}

export function formatLatency(microseconds: number): string {
  const [value, unit] =
    microseconds < 1e3
      ? [microseconds, 'us']
      : microseconds < 1e6
        ? [microseconds / 1e3, 'ms']
        : [microseconds / 1e6, 's'];
  return `${Number(value.toPrecision(3))} ${unit}`;
}
