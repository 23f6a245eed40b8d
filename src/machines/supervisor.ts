// A campaign, from measuring the reference to confirming the best kernel.
// Leaving any working state abandons its job and entering it starts one, so pausing and resuming need nothing more.
import { assign, enqueueActions, setup } from 'xstate';
import { z } from 'zod';
import { workEvents } from '../bus/work-events.ts';
import { type Finding, gainOf, isFaster, versionFrom } from '../kernel/finding.ts';
import { derivedRecordId } from '../kernel/ids.ts';
import { fullEvaluation, type Task } from '../kernel/task.ts';
import type { Version } from '../kernel/version.ts';
import { backoffMs, PROBE_MS } from './backoff.ts';
import { BudgetSpent } from './budget.ts';
import type { Assignment } from './episode-outcome.ts';
import { JobDone } from './gateway-job.ts';
import {
  Arrival,
  adoptPublished,
  assignmentOf,
  closeEpoch,
  initialContext,
  Limits,
  type Plan,
  reachedLimit,
  type SupervisorContext,
} from './standings.ts';
import { Trouble, troubleOf } from './trouble.ts';

export const SupervisorEvent = z.discriminatedUnion('type', [
  ...workEvents(z.null()),
  JobDone,
  Arrival,
  BudgetSpent,
  z.object({ type: z.literal('trouble'), trouble: Trouble }),
  /** The command has been run, for the first time or again. */
  z.object({ type: z.literal('launch'), limits: Limits, spent: z.string().nullable() }),
  z.object({ type: z.enum(['control.pause', 'control.resume', 'control.cancel']), sender: z.string() }),
]);

/** Raised within a transition, once a job is known to be the current one and to have reached a verdict. */
type Measured = { type: 'measured'; finding: Finding };

export type SupervisorInput = { plan: Plan; limits: Limits };

const jobId = ({ plan, step }: SupervisorContext): string => derivedRecordId(plan.run, 'supervisor', step);

function measuring(taskOf: (context: SupervisorContext) => Task) {
  type Scope = { context: SupervisorContext };
  return {
    entry: [
      'nextStep',
      { type: 'startJob', params: ({ context }: Scope) => ({ job: jobId(context), task: taskOf(context) }) },
    ],
    exit: { type: 'cancelJob', params: ({ context }: Scope) => ({ job: jobId(context) }) },
  } as const;
}

const best = ({ incumbent }: SupervisorContext): string => incumbent?.kernel ?? '';

export const supervisor = setup({
  types: {} as {
    input: SupervisorInput;
    context: SupervisorContext;
    events: z.infer<typeof SupervisorEvent> | Measured;
  },
  actions: {
    startJob: (_, _params: { job: string; task: Task }) => {},
    cancelJob: (_, _params: { job: string }) => {},
    publish: (_, _params: { attempt: number; version: Version }) => {},
    withdrawPublication: (_, _params: { attempt: number }) => {},
    runEpoch: (_, _params: { trajectories: number; epoch: number; assignment: Assignment }) => {},
    pauseTrajectories: (_, _params: { trajectories: number }) => {},
    nextStep: assign({ step: ({ context }) => context.step + 1 }),
    noteConfirmation: assign(({ event }) =>
      event.type === 'measured' ? { overReference: gainOf(event.finding) } : {},
    ),
    takeLimits: assign(({ event }) => (event.type === 'launch' ? { limits: event.limits, spent: event.spent } : {})),
    noteSpent: assign(({ event }) => (event.type === 'budget.spent' ? { spent: event.limit } : {})),
    noteOutage: assign(({ context: { outagesInARow }, event }) => {
      if (event.type !== 'trouble') return {};
      const { reason, retryAfterMs = null } = event.trouble;
      return { outage: reason, retryAfterMs, outagesInARow: outagesInARow + 1 };
    }),
  },
  guards: {
    hasPassed: ({ event }) => event.type === 'measured' && event.finding.outcome === 'passed',
    isCurrent: ({ context, event }) => 'attempt' in event && event.attempt === context.step,
    needs: ({ event }, remedy: Trouble['remedy']) => event.type === 'trouble' && event.trouble.remedy === remedy,
  },
  delays: {
    backoff: ({ context }) => Math.max(backoffMs(context.outagesInARow), context.retryAfterMs ?? 0),
    renewal: ({ context }) => Math.max(backoffMs(context.outagesInARow), context.retryAfterMs ?? PROBE_MS),
  },
}).createMachine({
  id: 'supervisor',
  context: ({ input }) => initialContext(input?.plan, input?.limits),
  initial: 'working',
  on: {
    launch: { actions: 'takeLimits' },
    'budget.spent': { actions: 'noteSpent' },
    'control.cancel': {
      target: '.finished',
      actions: assign({ ending: ({ event }) => ({ status: 'cancelled', reason: `cancelled by ${event.sender}` }) }),
    },
  },
  states: {
    working: {
      initial: 'bootstrap',
      on: {
        'control.pause': 'paused',
        'job.done': {
          guard: ({ context, event }) => event.job === jobId(context),
          actions: enqueueActions(({ enqueue, event: { finding } }) => {
            const isVerdict = finding.outcome !== 'not_established';
            enqueue.raise(isVerdict ? { type: 'measured', finding } : { type: 'trouble', trouble: troubleOf(finding) });
          }),
        },
        // Each measuring state takes a kernel that passed. One that failed ends the campaign.
        measured: {
          target: 'finished',
          actions: assign({
            ending: ({ context, event }) => ({
              status: 'failed',
              reason: `${nameOfMeasured(context)} is wrong ${event.finding.reason}`,
            }),
          }),
        },
        trouble: [
          {
            guard: { type: 'needs', params: 'stop' },
            target: 'finished',
            actions: assign({ ending: ({ event }) => ({ status: 'refused', reason: event.trouble.reason }) }),
          },
          // Outside an Epoch there is no Agent left to stop.
          { guard: { type: 'needs', params: 'finish' } },
          { guard: { type: 'needs', params: 'pause' }, target: 'waiting.held', actions: 'noteOutage' },
          { target: 'waiting.outage', actions: 'noteOutage' },
        ],
      },
      states: {
        resumed: { type: 'history' },
        bootstrap: {
          ...measuring(({ plan }) => fullEvaluation(plan.reference)),
          on: {
            measured: {
              guard: 'hasPassed',
              target: 'publishing',
              actions: assign({
                unpublished: ({ context, event }) =>
                  versionFrom(event.finding, {
                    number: 0,
                    kernel: context.plan.reference,
                    origin: 'reference',
                    summary: "The problem's own reference.",
                  }),
              }),
            },
          },
        },
        startingKernel: {
          ...measuring(({ plan }) => fullEvaluation(plan.startingKernel ?? '', plan.reference)),
          on: {
            measured: {
              guard: 'hasPassed',
              target: 'choosing',
              actions: assign(({ context, event: { finding } }) => {
                const claim = {
                  number: 1,
                  kernel: context.plan.startingKernel ?? '',
                  summary: 'The starting kernel, as given.',
                };
                const version = isFaster(finding)
                  ? versionFrom(finding, { ...claim, origin: 'starting kernel' })
                  : null;
                return { start: { version, reason: finding.reason }, unpublished: version };
              }),
            },
          },
        },
        choosing: {
          always: [
            { guard: ({ context }) => context.unpublished !== null, target: 'publishing' },
            {
              guard: ({ context }) => context.plan.startingKernel !== null && !context.start,
              target: 'startingKernel',
            },
            {
              guard: ({ context }) => !reachedLimit(context, context.limits),
              target: 'epoch',
              actions: assign(({ context: { epoch, isEpochOpen } }) => ({
                epoch: epoch + (isEpochOpen ? 0 : 1),
                isEpochOpen: true,
              })),
            },
            { guard: ({ context }) => context.promotions > 0, target: 'confirming' },
            { target: 'concluding' },
          ],
        },
        epoch: {
          entry: {
            type: 'runEpoch',
            params: ({ context }) => ({
              trajectories: context.plan.trajectories,
              epoch: context.epoch,
              assignment: assignmentOf(context),
            }),
          },
          exit: { type: 'pauseTrajectories', params: ({ context }) => ({ trajectories: context.plan.trajectories }) },
          initial: 'epochRunning',
          on: {
            trouble: { guard: { type: 'needs', params: 'finish' }, target: 'choosing' },
            'trajectory.arrived': {
              guard: ({ context, event }) =>
                event.epoch === context.epoch &&
                context.arrivals.every(({ episode }) => episode !== event.outcome.episode),
              target: '.barrier',
              actions: assign({ arrivals: ({ context, event }) => [...context.arrivals, event.outcome] }),
            },
          },
          states: {
            epochRunning: {},
            barrier: {
              always: {
                guard: ({ context }) => context.arrivals.length === context.plan.trajectories,
                target: '#supervisor.working.choosing',
                actions: assign(({ context }) => closeEpoch(context)),
              },
            },
          },
        },
        publishing: {
          entry: [
            'nextStep',
            {
              type: 'publish',
              params: ({ context }) => ({ attempt: context.step, version: context.unpublished as Version }),
            },
          ],
          exit: { type: 'withdrawPublication', params: ({ context }) => ({ attempt: context.step }) },
          on: {
            'work.done': {
              guard: 'isCurrent',
              target: 'choosing',
              actions: assign(({ context }) => adoptPublished(context)),
            },
            'work.lost': { guard: 'isCurrent', target: 'publishing', reenter: true },
            'work.failed': {
              guard: 'isCurrent',
              actions: enqueueActions(({ enqueue, event }) =>
                enqueue.raise({ type: 'trouble', trouble: { reason: event.reason, remedy: 'retry' } }),
              ),
            },
          },
        },
        confirming: {
          ...measuring((context) => fullEvaluation(best(context), context.plan.reference)),
          on: {
            measured: [
              {
                guard: ({ context, event }) =>
                  event.finding.outcome === 'passed' && Boolean(context.start?.version) && context.promotions > 1,
                target: 'attributing',
                actions: 'noteConfirmation',
              },
              { guard: 'hasPassed', target: 'concluding', actions: 'noteConfirmation' },
            ],
          },
        },
        attributing: {
          ...measuring((context) => fullEvaluation(best(context), context.plan.startingKernel)),
          on: {
            measured: {
              guard: 'hasPassed',
              target: 'concluding',
              actions: assign({ overStart: ({ event }) => gainOf(event.finding) }),
            },
          },
        },
        concluding: {
          always: [
            // The limits may have been raised meanwhile.
            { guard: ({ context }) => !reachedLimit(context, context.limits), target: 'choosing' },
            {
              target: '#supervisor.finished',
              actions: assign({
                ending: ({ context }) => ({
                  status: 'completed',
                  reason: `reached ${reachedLimit(context, context.limits)}`,
                }),
              }),
            },
          ],
        },
      },
    },
    paused: { on: { 'control.resume': 'working.resumed' } },
    waiting: {
      exit: assign({ outage: null }),
      initial: 'outage',
      states: {
        outage: {
          after: { backoff: '#supervisor.working.resumed' },
          // A provider may have named a wait that ends long after the deadline.
          on: { 'budget.spent': { target: '#supervisor.working.resumed', actions: 'noteSpent' } },
        },
        // No Agent runs, so no Episode's clock does.
        held: {
          after: { renewal: '#supervisor.working.resumed' },
          always: { guard: ({ context }) => context.spent !== null, target: '#supervisor.working.choosing' },
        },
      },
      on: {
        'control.pause': 'paused',
        'control.resume': 'working.resumed',
        launch: { target: 'working.resumed', actions: 'takeLimits' },
      },
    },
    // Not final: running the command again takes up a campaign that was stopped, or whose limit has been raised.
    finished: {
      exit: assign({ ending: null }),
      on: {
        'control.cancel': {},
        launch: [
          {
            guard: ({ context }) => context.ending?.status === 'cancelled' || context.ending?.status === 'refused',
            target: 'working.resumed',
            actions: 'takeLimits',
          },
          {
            guard: ({ context, event }) =>
              context.ending?.status === 'completed' && !reachedLimit({ ...context, spent: event.spent }, event.limits),
            target: 'working.choosing',
            actions: 'takeLimits',
          },
        ],
      },
    },
  },
});

function nameOfMeasured({ incumbent, plan, start }: SupervisorContext): string {
  if (!incumbent) return 'the reference, run as its own candidate,';
  return plan.startingKernel && !start ? 'the starting kernel' : `v${incumbent.number}, measured again,`;
}
