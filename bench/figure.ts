import { median } from '../src/kernel/statistics.ts';

export type Figure = { what: string; measured: string; aim?: string };

export function milliseconds(samples: number[]): string {
  const worst = samples.toSorted((a, b) => a - b)[Math.ceil(0.95 * samples.length) - 1] ?? NaN;
  return `${median(samples).toFixed(0)} ms (95th percentile ${worst.toFixed(0)})`;
}

export async function timeOf(action: () => unknown): Promise<number> {
  const started = performance.now();
  await action();
  return performance.now() - started;
}
