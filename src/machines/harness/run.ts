// From a repository to a sealed bundle and, for `auto`, its grades. The files say what is left to do, so every stage
// begins and ends with a look at them.
import { assign, enqueueActions, setup } from 'xstate';
import { z } from 'zod';
import { workEvents } from '../../bus/work-events.ts';
import type { Role } from '../../harness/authoring/brief.ts';
import { BudgetSpent } from '../budget.ts';
import { Trouble } from '../trouble.ts';
import {
  type Chore,
  ChoreResult,
  canResume,
  endingOfStall,
  endingOfSuite,
  Goal,
  isReviewDue,
  isWorkDone,
  launched,
  nextWriters,
  type RunContext,
  type RunEnding,
  siblingsOf,
  workOn,
} from './run-state.ts';
import type { StageInput } from './stage.ts';

export const RunEvent = z.discriminatedUnion('type', [
  ...workEvents(ChoreResult),
  BudgetSpent,
  /** A command has been run, for the first time or again. */
  z.object({ type: z.literal('launch'), goal: Goal }),
  z.object({ type: z.literal('stage.ended'), stage: z.string(), isComplete: z.boolean(), lastWords: z.string() }),
  z.object({ type: z.literal('stage.troubled'), stage: z.string(), trouble: Trouble }),
  z.object({ type: z.enum(['control.resume', 'control.cancel']), sender: z.string() }),
]);

type Scope = { context: RunContext };

const tellOpen = (type: 'pause' | 'resume' | 'abandon') =>
  ({
    type: 'tellStages',
    params: ({ context: { work, goal } }: Scope) => ({ stages: work?.open ?? [], type, allowance: goal.allowance }),
  }) as const;

function doing(choreOf: (context: RunContext) => Chore) {
  return {
    entry: [
      'nextAttempt',
      { type: 'startChore', params: ({ context }: Scope) => ({ attempt: context.attempt, chore: choreOf(context) }) },
    ],
    exit: { type: 'withdrawChore', params: ({ context: { attempt } }: Scope) => ({ attempt }) },
  } as const;
}

export const harnessRun = setup({
  types: {} as { input: Goal; context: RunContext; events: z.infer<typeof RunEvent> },
  actions: {
    startChore: (_, _params: { attempt: number; chore: Chore }) => {},
    withdrawChore: (_, _params: { attempt: number }) => {},
    startStage: (_, _params: Omit<StageInput, 'parent'> & { stage: string }) => {},
    tellStages: (_, _params: { stages: string[]; type: string; allowance: Goal['allowance'] }) => {},
    nextAttempt: assign({ attempt: ({ context }) => context.attempt + 1 }),
    noteFinding: assign(({ context, event }) => {
      if (event.type !== 'work.done') return {};
      return { found: event.result, suite: event.result.is === 'suite' ? event.result : context.suite };
    }),
    closeStage: assign(({ context: { work }, event }) =>
      work && 'stage' in event ? { work: { ...work, open: work.open.filter((id) => id !== event.stage) } } : {},
    ),
  },
  guards: {
    isCurrent: ({ context, event }) => 'attempt' in event && event.attempt === context.attempt,
    isOpen: ({ context, event }) => 'stage' in event && Boolean(context.work?.open.includes(event.stage)),
    found: ({ context }, is: ChoreResult['is']) => context.found?.is === is,
    hasRole: ({ context }, role: Role) => context.work?.role === role,
  },
}).createMachine({
  id: 'harness',
  context: ({ input }) => ({ ...(input && launched(input)), attempt: 0, work: null, stagesStarted: 0 }),
  initial: 'idle',
  on: {
    launch: {
      target: '.running',
      reenter: true,
      actions: [tellOpen('pause'), assign(({ event }) => launched(event.goal))],
    },
    'stage.ended': { actions: 'closeStage' },
  },
  states: {
    idle: {},
    running: {
      initial: 'checking',
      on: {
        'control.cancel': {
          target: 'finished',
          actions: assign({ ending: ({ event }) => ({ status: 'cancelled', reason: `cancelled by ${event.sender}` }) }),
        },
        'work.done': { guard: 'isCurrent', target: '.choosing', actions: 'noteFinding' },
        'work.failed': {
          guard: 'isCurrent',
          target: 'finished',
          actions: assign({ ending: ({ event }) => ({ status: 'error', reason: event.reason }) }),
        },
        'work.lost': { guard: 'isCurrent', target: '.checking' },
      },
      states: {
        checking: doing(({ goal: { launch }, stage, isRedo }) => ({ launch, do: 'check', stage, isRedo })),
        choosing: {
          always: [
            {
              guard: ({ context }) => context.found !== null && 'reason' in context.found,
              target: '#harness.finished',
              actions: assign({ ending: ({ context }) => objectionOf(context) }),
            },
            {
              guard: { type: 'found', params: 'graded' },
              target: '#harness.finished',
              actions: assign(({ context }) => ({
                ending: endingOfSuite(context),
                exitStatus: context.found?.is === 'graded' ? context.found.exitStatus : null,
              })),
            },
            { guard: ({ context }) => canResume(context), target: 'withAgents', actions: tellOpen('resume') },
            { guard: { type: 'found', params: 'suite' }, target: 'planning' },
            {
              guard: { type: 'found', params: 'wanted' },
              target: 'withAgents',
              actions: [
                tellOpen('abandon'),
                assign({
                  work: ({ context }) => {
                    const role = context.stage === 'build' ? 'build' : 'understand';
                    return workOn(context, role, [{ role }]);
                  },
                }),
              ],
            },
            // What is done now is a stage, or the seal that ends the last.
            {
              guard: ({ context }) => context.goal.command !== 'auto',
              target: '#harness.finished',
              actions: assign({
                ending: ({ context }) => (context.suite ? endingOfSuite(context) : { status: 'completed', reason: '' }),
              }),
            },
            { guard: ({ context }) => context.stage === 'scenarios', target: 'grading' },
            {
              target: 'checking',
              actions: assign({ stage: ({ context }) => (context.stage === 'understand' ? 'build' : 'scenarios') }),
            },
          ],
        },
        planning: {
          entry: [tellOpen('abandon'), assign({ work: null })],
          always: [
            {
              guard: ({ context }) => isReviewDue(context),
              target: 'withAgents',
              actions: assign({ work: ({ context }) => workOn(context, 'review', [{ role: 'review' }]) }),
            },
            {
              guard: ({ context }) => nextWriters(context).length > 0,
              target: 'withAgents',
              actions: assign({ work: ({ context }) => workOn(context, 'scenarios', nextWriters(context)) }),
            },
            { guard: ({ context }) => Boolean(context.suite?.proved), target: 'sealing' },
            { target: '#harness.finished', actions: assign({ ending: ({ context }) => endingOfSuite(context) }) },
          ],
        },
        withAgents: {
          initial: 'starting',
          always: [
            { guard: ({ context }) => isWorkDone(context), target: 'checking', actions: assign({ isRedo: false }) },
            {
              guard: ({ context: { work, goal } }) =>
                work !== null && work.started < work.briefs.length && work.open.length < goal.writers,
              actions: enqueueActions(({ context: { work, goal, stagesStarted }, enqueue }) => {
                const brief = work?.briefs[work.started];
                if (!work || !brief) return;
                const stage = `${brief.role}-${stagesStarted + 1}`;
                const siblings = siblingsOf(work.briefs, work.started);
                enqueue({ type: 'startStage', params: { stage, brief, siblings, allowance: goal.allowance } });
                enqueue.assign({
                  stagesStarted: stagesStarted + 1,
                  work: { ...work, started: work.started + 1, open: [...work.open, stage] },
                });
              }),
            },
            {
              guard: ({ context: { work, stalled } }) => Boolean(work?.open.every((stage) => stage in stalled)),
              target: '#harness.finished',
              actions: assign({ ending: ({ context }) => endingOfStall(context) }),
            },
          ],
          on: {
            'stage.ended': {
              // Writers and reviewers can be made up for in another round.
              guard: ({ context: { stage, work }, event }) =>
                !event.isComplete && stage !== 'scenarios' && Boolean(work?.open.includes(event.stage)),
              target: '#harness.finished',
              actions: [
                'closeStage',
                assign({
                  ending: ({ context, event }) => ({
                    status: 'incomplete',
                    reason: `nothing was accepted from the ${context.stage} stage. Its last words: ${event.lastWords}`,
                  }),
                }),
              ],
            },
            'stage.troubled': {
              guard: 'isOpen',
              actions: assign({
                stalled: ({ context, event }) => ({ ...context.stalled, [event.stage]: event.trouble }),
              }),
            },
            'control.resume': { actions: [assign({ stalled: {} }), tellOpen('resume')] },
            // A stage that waits for its model learns of the budget by asking it.
            'budget.spent': { actions: tellOpen('resume') },
          },
          states: {
            starting: {
              always: [
                { guard: { type: 'hasRole', params: 'understand' }, target: 'understanding' },
                { guard: { type: 'hasRole', params: 'build' }, target: 'building' },
                { guard: { type: 'hasRole', params: 'scenarios' }, target: 'writing' },
                { target: 'reviewing' },
              ],
            },
            understanding: {},
            building: {},
            writing: { entry: assign({ rounds: ({ context }) => context.rounds + 1, hasTriedReview: false }) },
            reviewing: { entry: assign({ hasTriedReview: true }) },
          },
        },
        sealing: doing(({ goal: { launch } }) => ({ launch, do: 'seal' })),
        grading: doing(({ goal: { launch } }) => ({ launch, do: 'grade' })),
      },
    },
    // Not final: any command takes it up again.
    finished: { entry: tellOpen('pause') },
  },
});

function objectionOf({ found }: RunContext): RunEnding | null {
  return found && 'reason' in found ? { status: found.is, reason: found.reason } : null;
}
