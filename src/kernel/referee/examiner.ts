import type { Bench, Difference, Draw, Survey, Variation, Visit } from '../../device/bench.ts';
import type { Tolerance } from '../problem.ts';
import type { Rules } from './job.ts';
import { type Leeway, NO_LEEWAY, nudgeStepFor, objectionTo, type Standard, widened } from './judge.ts';
import type { Seeds } from './seeds.ts';

const PROBES = 4;
const MANY_ELEMENTS = 256;

const VARIED: Record<Variation, string> = {
  signed: 'with inputs 4 times as large and half of them negated',
  large: 'with inputs 4 times as large',
  tiny: 'with inputs a 16th as large',
  unconstant: 'with other values for the inputs that are all ones or zeros',
};

const VARIED_WEIGHTS =
  '. Parameters that start as all ones or zeros are given other values, so make each an nn.Parameter, as the reference does';

export type Failed = { message: string; output: string };

/** Judges the outputs of one shape. When only its own stricter checks object, it asks the reference what is fair. */
export class Examiner {
  readonly tolerance: Tolerance;
  readonly #leeways = new Map<string, Leeway>();

  constructor(
    private readonly bench: Bench,
    private readonly shape: string,
    private readonly rules: Rules,
    private readonly seeds: Seeds,
  ) {
    const { atol, rtol } = rules.policy;
    const stated = rules.problem.tolerances[shape] as Tolerance;
    const halfPrecision = atol === null && rtol === null ? stated.halfPrecision : null;
    this.tolerance = { ...stated, atol: atol ?? stated.atol, rtol: rtol ?? stated.rtol, halfPrecision };
  }

  /** Null if the call passes. */
  async examine(
    differences: Difference[],
    draw: Draw,
    callSeed: number,
    { floatBytes, hasVariedWeights }: Survey,
  ): Promise<Failed | null> {
    const { variation } = draw;
    for (const difference of differences) {
      const ownBytes = ('spread' in difference && difference.spread?.bytes) || floatBytes;
      const standard = {
        tolerance: this.tolerance,
        floatBytes: Math.min(floatBytes, ownBytes),
        accepted: this.rules.policy.rtol ?? 0,
        variation,
      };
      const key = keyOf(draw, difference);
      for (let probes = 0; ; probes++) {
        const objection = objectionTo(difference, standard, this.#leeways.get(key) ?? NO_LEEWAY);
        if (!objection) break;
        if (objection.isFinal || probes === PROBES) {
          const hint = hasVariedWeights && 'elements' in difference ? VARIED_WEIGHTS : '';
          return {
            message: (variation ? `${VARIED[variation]}, ` : '') + objection.message + hint,
            output: difference.name,
          };
        }
        await this.#probe(draw, callSeed, standard);
      }
    }
    return null;
  }

  async #probe(draw: Draw, call_seed: number, standard: Standard): Promise<void> {
    const nudge = { step: nudgeStepFor(standard), seed: this.seeds.next() };
    const visit: Visit = { shape: this.shape, draws: [draw], turns: [[]], tolerance: this.tolerance, call_seed, nudge };
    for (const nudged of (await this.bench.visit(visit)).draws[0]?.nudged ?? []) {
      const key = keyOf(draw, nudged);
      if ('elements' in nudged) this.#leeways.set(key, widened(this.#leeways.get(key) ?? NO_LEEWAY, nudged));
    }
  }
}

/** Leeway carries over to other draws only for a large output. A small one can be near zero by chance. */
function keyOf({ seed, variation }: Draw, difference: Difference): string {
  const isSmall = 'elements' in difference && difference.elements < MANY_ELEMENTS;
  return `${isSmall ? seed : variation} ${difference.name}`;
}
