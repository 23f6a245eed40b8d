// Whether an output passes. The problem's own tolerance comes first. It is often loose enough to let zeros, a wrong
// tail or a narrower type through, so the error is also held against the output's size and the problem's precision.
import type { Difference, Measured, Variation } from '../../device/bench.ts';
import type { Tolerance } from '../problem.ts';

/**
 * By the size of the problem's narrowest float: the error that is always allowed, as a share of the output's norm,
 * and the rounding with which the reference's own sensitivity is probed. For float32 that rounding is TF32's.
 */
const PRECISIONS = [
  { floatBytes: 8, allowed: 1e-9, step: 2 ** -32 },
  { floatBytes: 4, allowed: 1e-3, step: 7e-4 },
  { floatBytes: 2, allowed: 1.6e-2, step: 2 ** -7 },
  { floatBytes: 0, allowed: 0.1, step: 2 ** -7 },
] as const;
/** The problem promises nothing for inputs of another size or sign, so there only a plain error counts. */
const ALLOWED_WHEN_VARIED = 0.05;

export type Standard = {
  tolerance: Tolerance;
  floatBytes: number;
  /** The error that the user has chosen to accept, as a share of the norm. */
  accepted: number;
  variation: Variation | null;
};

/** How far the reference's own answer moves when its inputs are rounded. No kernel is held to much less. */
export type Leeway = { relativeL2: number; excess: number; mismatches: number };
export const NO_LEEWAY: Leeway = { relativeL2: 0, excess: 0, mismatches: 0 };

/** `isFinal` unless more leeway could excuse it. */
export type Objection = { message: string; isFinal: boolean };

export function objectionTo(difference: Difference, standard: Standard, leeway: Leeway): Objection | null {
  const final = ('unlike' in difference ? difference.unlike : beyondTolerance(difference, standard)) ?? null;
  const reason = final ?? beyondRounding(difference as Measured, standard, leeway);
  return reason ? { message: `${difference.name} ${reason}`, isFinal: final !== null } : null;
}

export function nudgeStepFor({ floatBytes }: Standard): number {
  return precisionOf(floatBytes).step;
}

export function widened(leeway: Leeway, nudged: Measured): Leeway {
  return {
    relativeL2: Math.max(leeway.relativeL2, relativeL2Of(nudged)),
    excess: Math.max(leeway.excess, excessOf(nudged)),
    mismatches: Math.max(leeway.mismatches, nudged.mismatches),
  };
}

export function relativeL2Of({ spread }: Measured): number {
  return spread?.rms ? spread.errorRms / spread.rms : 0;
}

function beyondTolerance(measured: Measured, { tolerance, variation, accepted }: Standard): string | null {
  const { mismatches, elements, spread } = measured;
  if (spread && spread.maxAbs >= 1e300) return mismatchIn(measured);
  if (variation) return null;
  if (mismatches > (1 - tolerance.matchedRatio) * elements * (1 + 1e-9)) return mismatchIn(measured);
  if (spread && tolerance.errorCap !== null && spread.maxAbs > tolerance.errorCap) {
    return `is off by up to ${short(spread.maxAbs)}, and the problem allows ${tolerance.errorCap}`;
  }
  if (spread?.isNarrowed && accepted <= precisionOf(4).allowed) {
    return 'is float32, but every value in it has been rounded to 16 bits';
  }
  return null;
}

function beyondRounding(measured: Measured, standard: Standard, leeway: Leeway): string | null {
  const { spread, elements, mismatches } = measured;
  // With few elements, one probe says little about the next.
  const margin = 2 + 16 / Math.sqrt(elements);
  if (!spread) return mismatches > margin * leeway.mismatches ? mismatchIn(measured) : null;
  if (!spread.rms) return measured.mismatches ? mismatchIn(measured) : null;

  const isOtherScale = standard.variation !== null && standard.variation !== 'unconstant';
  const always = Math.max(
    precisionOf(standard.floatBytes).allowed,
    standard.accepted,
    isOtherScale ? ALLOWED_WHEN_VARIED : 0,
  );
  const allowed = Math.max(always, margin * leeway.relativeL2);
  if (relativeL2Of(measured) > allowed) {
    if (measured.first) return mismatchIn(measured);
    return `is off by ${short(100 * relativeL2Of(measured))}% of its norm, where rounding explains ${short(100 * allowed)}%`;
  }
  if (excessOf(measured) > Math.max(1, 32 * always, 2 * margin * leeway.excess)) {
    if (measured.first) return mismatchIn(measured);
    return `is off by ${short(spread.maxAbs)} in some elements, where a typical one is ${short(spread.rms)}`;
  }
  return null;
}

/** At 1, an element is off by a quarter of a typical one, or by a fiftieth of the largest. */
function excessOf({ spread }: Measured): number {
  return spread?.rms ? spread.excess / Math.max(spread.rms / 4, spread.peak / 50) : 0;
}

function mismatchIn({ mismatches, elements, first, spread }: Measured): string {
  const where = `The first is at [${first?.index.join(', ')}]: ${first?.actual} where ${first?.expected} is expected`;
  const worst = spread && spread.maxAbs < 1e300 ? `; the largest error is ${short(spread.maxAbs)}` : '';
  return `is wrong in ${mismatches} of ${elements} elements. ${where}${worst}`;
}

function precisionOf(floatBytes: number): (typeof PRECISIONS)[number] {
  return PRECISIONS.find((precision) => floatBytes >= precision.floatBytes) ?? PRECISIONS[3];
}

const short = (value: number): number => Number(value.toPrecision(3));
