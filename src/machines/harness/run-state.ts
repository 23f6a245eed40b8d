// What a HarnessRun remembers, and the decisions that follow from it.
import { z } from 'zod';
import { type Brief, type Role, StageName, Standing, type Suite } from '../../harness/authoring/brief.ts';
import { describeSlice, shortfallOf, slicesFor } from '../../harness/authoring/suite-plan.ts';
import type { Trouble } from '../trouble.ts';
import { Allowance } from './stage.ts';

const SIBLINGS_TOLD = 20;

/** What one command asks for. */
export const Goal = z.object({
  /** Tells this command from the ones before it. */
  launch: z.string(),
  command: z.enum(['auto', ...StageName.options]),
  count: z.int(),
  writers: z.int(),
  topUps: z.int(),
  allowance: Allowance,
});
export type Goal = z.infer<typeof Goal>;

/** Work that needs no model. */
export type Chore = { launch: string } & (
  | { do: 'check'; stage: StageName; isRedo: boolean }
  | { do: 'seal' | 'grade' }
);

export const ChoreResult = z.discriminatedUnion('is', [
  ...Standing.options,
  z.object({ is: z.literal('graded'), exitStatus: z.int() }),
  z.object({ is: z.literal('bad_input'), reason: z.string() }),
]);
export type ChoreResult = z.infer<typeof ChoreResult>;

export const RunEnding = z.object({
  status: z.enum(['completed', 'incomplete', 'refused', 'bad_input', 'over_budget', 'cancelled', 'error']),
  reason: z.string(),
});
export type RunEnding = z.infer<typeof RunEnding>;

export type RunContext = {
  goal: Goal;
  stage: StageName;
  /** The stage was asked for by name, and no Agent has finished it since. */
  isRedo: boolean;
  attempt: number;
  found: ChoreResult | null;
  suite: Suite | null;
  /** The work in hand. It outlives a command, and is taken up again if its basis still stands. */
  work: { basis: string; role: Role; briefs: Brief[]; started: number; open: string[] } | null;
  /** Open stages that can do no more under this command, and why. */
  stalled: Record<string, Trouble>;
  stagesStarted: number;
  /** Of writing, under this command. */
  rounds: number;
  hasTriedReview: boolean;
  ending: RunEnding | null;
  exitStatus: number | null;
};

export function launched(goal: Goal): Omit<RunContext, 'attempt' | 'work' | 'stagesStarted'> {
  const { command } = goal;
  return {
    goal,
    stage: command === 'auto' ? 'understand' : command,
    isRedo: command !== 'auto',
    found: null,
    suite: null,
    stalled: {},
    rounds: 0,
    hasTriedReview: false,
    ending: null,
    exitStatus: null,
  };
}

function basisOf({ stage, found, goal }: RunContext): string | null {
  if (!found || !('basis' in found)) return null;
  return [stage, found.basis, found.is === 'suite' ? goal.count : ''].join(' ');
}

export function canResume(context: RunContext): boolean {
  const { work } = context;
  return work !== null && work.basis === basisOf(context) && !isWorkDone(context);
}

export function isWorkDone({ work }: RunContext): boolean {
  return !work || (!work.open.length && work.started === work.briefs.length);
}

export function workOn(context: RunContext, role: Role, briefs: Brief[]): RunContext['work'] {
  return { basis: basisOf(context) ?? '', role, briefs, started: 0, open: [] };
}

/** Empty if the suite lacks nothing, or its rounds are used up. */
export function nextWriters({ suite, goal, rounds }: RunContext): Brief[] {
  if (!suite || rounds > goal.topUps) return [];
  return slicesFor(suite, goal.count, rounds === 0 && goal.topUps > 0).map((slice) => ({ role: 'scenarios', slice }));
}

/** A suite is reviewed after each round of writing, and before one only if there is nothing to write. */
export function isReviewDue(context: RunContext): boolean {
  const { suite, hasTriedReview, rounds } = context;
  if (!suite?.proved || suite.gaps || hasTriedReview) return false;
  return rounds > 0 || !nextWriters(context).length;
}

export function siblingsOf(briefs: Brief[], index: number): string[] {
  const nearest = briefs.slice(Math.max(0, index - SIBLINGS_TOLD / 2)).slice(0, SIBLINGS_TOLD + 1);
  return nearest.flatMap((brief) => (brief !== briefs[index] && 'slice' in brief ? describeSlice(brief.slice) : []));
}

export function endingOfSuite({ suite, goal: { count } }: RunContext): RunEnding {
  if (suite && !shortfallOf(suite, count)) return { status: 'completed', reason: '' };
  return { status: 'incomplete', reason: `${suite?.proved ?? 0} of the ${count} scenarios have been written` };
}

export function endingOfStall({ stalled }: RunContext): RunEnding {
  const troubles = Object.values(stalled);
  const { remedy, reason } = (troubles.find(({ remedy }) => remedy === 'stop') ?? troubles[0]) as Trouble;
  return { status: remedy === 'stop' ? 'bad_input' : 'over_budget', reason };
}

export const RunView = z.object({
  command: Goal.shape.command,
  stage: StageName,
  count: z.int(),
  scenarios: z.int().nullable(),
  /** Only a reviewer's verdict on the suite as it stands is `approved` or `gaps`. */
  review: z.enum(['approved', 'gaps', 'none']),
  round: z.int(),
  ending: RunEnding.nullable(),
  exit_status: z.int().nullable(),
});
export type RunView = z.infer<typeof RunView>;

export function viewOf({ goal: { command, count }, stage, suite, rounds, ending, exitStatus }: RunContext): RunView {
  const review = suite?.gaps ? (suite.gaps.length ? 'gaps' : 'approved') : 'none';
  const scenarios = suite?.proved ?? null;
  return { command, stage, count, scenarios, review, round: rounds, ending, exit_status: exitStatus };
}
