import { createHash } from 'node:crypto';

/** Returns a generator of repeatable numbers in [0, 1). */
export function seeded(seed: number | string) {
  let drawn = 0;
  return () => createHash('sha256').update(`${seed}/${drawn++}`).digest().readUInt32BE() / 2 ** 32;
}

export function normal(random: () => number) {
  return Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
}
