// What the machines and the stages say to each other. All else that a stage needs is on disk.
import { z } from 'zod';

export const StageName = z.enum(['understand', 'build', 'scenarios']);
export type StageName = z.infer<typeof StageName>;

export const Sentence = z.string().trim().min(1).max(500);

/** Something that no scenario tests yet. */
export const Gap = z.strictObject({ use_case: Sentence, angle: Sentence, why: Sentence });
export type Gap = z.infer<typeof Gap>;

/** One writer's share: a new scenario for each angle, and the broken ones that it is to mend. */
export type Slice = { useCase: string; angles: string[]; broken: string[] };

export type Brief = { role: 'understand' | 'build' | 'review' } | { role: 'scenarios'; slice: Slice };
export type Role = Brief['role'];

/** How many accepted submissions complete a brief. */
export function submissionsFor(brief: Brief): number {
  return brief.role === 'scenarios' ? brief.slice.angles.length + brief.slice.broken.length : 1;
}

export const Suite = z.object({
  is: z.literal('suite'),
  basis: z.string(),
  useCases: z.array(z.object({ name: z.string(), proved: z.int() })),
  proved: z.int(),
  broken: z.array(z.string()),
  /** Null unless a reviewer has given a verdict on these very scenarios. */
  gaps: z.array(Gap).nullable(),
});
export type Suite = z.infer<typeof Suite>;

/** How a stage stands by its files. `basis` is a digest of all that an Agent would work from. */
export const Standing = z.discriminatedUnion('is', [
  z.object({ is: z.literal('done') }),
  z.object({ is: z.literal('wanted'), basis: z.string() }),
  Suite,
  z.object({ is: z.literal('refused'), reason: z.string() }),
]);
export type Standing = z.infer<typeof Standing>;
