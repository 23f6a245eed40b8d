import type { Difference } from '../../device/device.ts';

/** Returns what is wrong with an output, or null if it passes. */
export function objectionTo(difference: Difference, rtol: number): string | null {
  if ('unlike' in difference) return `${difference.name} ${difference.unlike}`;
  const { name, mismatches, elements, first, maxAbs, relativeL2 } = difference;
  if (first) {
    const worst = maxAbs ? `; the largest error is ${maxAbs.toPrecision(3)}` : '';
    return `${name} is wrong in ${mismatches} of ${elements} elements. The first is at [${first.index.join(', ')}]: ${first.actual} where ${first.expected} is expected${worst}`;
  }
  // When a few large elements set atol, the many small ones could all be wrong and still pass one by one.
  if (relativeL2 && rtol > 0 && relativeL2 > rtol) {
    return `${name} is off by ${(100 * relativeL2).toPrecision(3)}% of its norm, and ${100 * rtol}% is allowed`;
  }
  return null;
}
