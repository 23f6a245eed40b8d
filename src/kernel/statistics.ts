export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
export const mean = (values: number[]): number => sum(values) / values.length;
export const geometricMean = (values: number[]): number => Math.exp(mean(values.map(Math.log)));

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** A 95% interval for the median that assumes nothing about the distribution. Below six values it is their range. */
export function medianInterval(values: number[]): [number, number] {
  const sorted = values.toSorted((a, b) => a - b);
  const count = sorted.length;
  // Drops values from each end while the chance that the median lies among them stays within 2.5%.
  let dropped = 0;
  let logChance = -count * Math.LN2;
  for (let tail = Math.exp(logChance); dropped < count / 2; dropped++) {
    logChance += Math.log((count - dropped) / (dropped + 1));
    tail += Math.exp(logChance);
    if (tail > 0.025) break;
  }
  return [sorted[dropped] ?? NaN, sorted[count - 1 - dropped] ?? NaN];
}

/** Six significant digits: more than any timing has, and short enough to read. */
export const rounded = (value: number): number => Number(value.toPrecision(6));
