const DELAYS_MS = [5_000, 10_000, 20_000, 40_000, 60_000];

/** A quota or login that names no time is tried again this often, which costs nothing. */
export const PROBE_MS = 15 * 60_000;

/** The wait after this many failures in a row. */
export function backoffMs(failures: number): number {
  return DELAYS_MS[Math.min(failures, DELAYS_MS.length) - 1] ?? 0;
}
