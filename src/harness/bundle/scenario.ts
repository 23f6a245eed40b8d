// sub_goals.json and scenarios/<name>.json: what is asked of the agent, and what must then hold.
import { z } from 'zod';
import { Fields, Name, Pattern, Text } from './contract.ts';
import { Step } from './world-plan.ts';

/** Without a question for a judge, it is checked by checks/<name>.mjs. */
export const SubGoal = z.strictObject({ name: Name, what: Text, judged: Text.optional() });
export type SubGoal = z.infer<typeof SubGoal>;
export const SubGoals = z.strictObject({ format: z.literal(1), sub_goals: z.array(SubGoal) });

export const Edit = z.union([
  z.strictObject({ put: Text, row: Fields }),
  z.strictObject({ change: Text, where: Fields, set: Fields }),
  z.strictObject({ drop: Text, where: Fields.default({}) }),
]);
export type Edit = z.infer<typeof Edit>;

/** A line with `when` is said only if the agent's last words match. */
const Line = z.union([Text, z.strictObject({ when: Pattern, say: Text })]);

export const UserPlan = z.union([
  z.strictObject({ script: z.array(Line).min(1) }),
  /** A model plays it, and knows only this. */
  z.strictObject({ instruction: Text, persona: z.string().optional(), facts: Fields.default({}) }),
]);
export type UserPlan = z.infer<typeof UserPlan>;

export const SolutionStep = Step.extend({
  /** A right agent may leave it out. */
  optional: z.boolean().default(false),
  /** Arguments, such as a note, for which any value is right. */
  free: z.array(z.string()).default([]),
});
export type SolutionStep = z.infer<typeof SolutionStep>;

/** scenarios/<name>.mjs may export `setup` and `ready`. */
export const Scenario = z.strictObject({
  format: z.literal(1),
  name: Name,
  use_case: Text,
  /** The pass condition, in words. */
  tests: Text,
  setup: z.array(Edit).default([]),
  user: UserPlan,
  max_turns: z.int().min(1).max(200).default(10),
  sub_goals: z.array(Name).min(1),
  /** Handed to the checks. */
  expected: Fields.default({}),
  solution: z.array(SolutionStep),
  /** What a right agent might say at the end. */
  solution_reply: Text.default('Done.'),
  /** Collections that a right agent may change in other ways than the solution does. */
  may_change: z.array(z.string()).default([]),
  /** With a baseline, any failure of it still fails the run. */
  must_pass: z.boolean().default(false),
});
export type Scenario = z.infer<typeof Scenario>;
