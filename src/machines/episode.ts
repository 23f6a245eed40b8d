// One try at beating the incumbent: an Agent works until it reports, and the referee then decides.
import { assign, setup } from 'xstate';
import { z } from 'zod';
import type { Address } from '../bus/address.ts';
import type { Briefing, Receipt } from '../kernel/briefing.ts';
import { type Finding, isFaster, versionFrom } from '../kernel/finding.ts';
import { derivedRecordId, RecordId } from '../kernel/ids.ts';
import { Order } from '../kernel/order.ts';
import { SealedReport } from '../kernel/report.ts';
import { fullEvaluation } from '../kernel/task.ts';
import type { Version } from '../kernel/version.ts';
import type { Assignment, EpisodeOutcome } from './episode-outcome.ts';
import { JobDone } from './gateway-job.ts';
import { SessionEnded, SessionStarted } from './session.ts';
import { type Trouble, troubleAfter, troubleOf } from './trouble.ts';
import { afterTurn, mayGoOn, NO_TURNS, type Turns, withUsage } from './turns.ts';

/** An Agent that has reported gets this long to end its turn. */
const GRACE_MS = 60_000;
const REMEMBERED_JOBS = 8;

export const EpisodeEvent = z.discriminatedUnion('type', [
  SessionStarted,
  SessionEnded,
  JobDone,
  z.object({ type: z.literal('job.requested'), session: z.int(), job: RecordId, task: Order }),
  z.object({ type: z.literal('report.sealed'), session: z.int(), sealed: SealedReport }),
  z.object({ type: z.enum(['pause', 'resume']) }),
]);

export type EpisodeInput = { id: string; trajectory: Address; assignment: Assignment };
export type EpisodeContext = EpisodeInput & {
  /** The number of the latest Session. Requests from any other are refused. */
  session: number;
  turns: Turns;
  openJobs: string[];
  receipts: Receipt[];
  verifications: number;
  sealed: SealedReport | null;
  finding: Finding | null;
  version: Version | null;
  outcome: EpisodeOutcome | null;
};

/** What the node that runs a Session needs to know. */
export type SessionRequest = Briefing & {
  trajectory: string;
  episode: string;
  session: number;
  start: string;
  conversation: string | null;
};

export const episode = setup({
  types: {} as { input: EpisodeInput; context: EpisodeContext; events: z.infer<typeof EpisodeEvent> },
  actions: {
    startSession: (_, _params: { request: SessionRequest; budgetMs: number }) => {},
    revokeSession: (_, _params: { session: number }) => {},
    startJob: (_, _params: { job: string; task: Order }) => {},
    cancelJobs: (_, _params: { jobs: string[] }) => {},
    reportTrouble: (_, _params: { trajectory: Address; trouble: Trouble }) => {},
    reportOutcome: (_, _params: { trajectory: Address; outcome: EpisodeOutcome }) => {},
    countUsage: assign({
      turns: ({ context: { turns }, event }) => ('usage' in event ? withUsage(turns, event.usage) : turns),
    }),
    noteStart: assign({
      turns: ({ context: { turns }, event }) =>
        event.type === 'session.started' ? { ...turns, conversation: event.conversation, purpose: 'continue' } : turns,
    }),
    forgetJobs: assign({ openJobs: [] }),
  },
  guards: {
    isCurrent: ({ context, event }) => 'session' in event && event.session === context.session,
    hasStartedTo: ({ context, event }, purpose: Briefing['purpose']) =>
      'session' in event && event.session === context.session && context.turns.purpose === purpose,
    mayGoOn: ({ context }) => mayGoOn(context.turns, context.assignment.allowance),
  },
}).createMachine({
  id: 'episode',
  context: ({ input }) => ({
    ...input,
    session: 0,
    turns: NO_TURNS,
    openJobs: [],
    receipts: [],
    verifications: 0,
    sealed: null,
    finding: null,
    version: null,
    outcome: null,
  }),
  initial: 'withAgent',
  on: {
    // A Session that was revoked has still spent its tokens.
    'session.ended': { actions: 'countUsage' },
  },
  states: {
    withAgent: {
      entry: [
        assign({ session: ({ context }) => context.session + 1 }),
        { type: 'startSession', params: ({ context }) => nextSession(context) },
      ],
      exit: [
        { type: 'revokeSession', params: ({ context: { session } }) => ({ session }) },
        { type: 'cancelJobs', params: ({ context }) => ({ jobs: context.openJobs }) },
        'forgetJobs',
      ],
      initial: 'drafting',
      states: {
        drafting: {
          on: {
            'session.started': [
              { guard: { type: 'hasStartedTo', params: 'repair' }, target: 'repairingReport', actions: 'noteStart' },
              { guard: { type: 'hasStartedTo', params: 'recover' }, target: 'recoveringOutput', actions: 'noteStart' },
              { guard: 'isCurrent', target: 'exploring', actions: 'noteStart' },
            ],
          },
        },
        exploring: {},
        repairingReport: {},
        recoveringOutput: {},
        reported: {
          on: { 'report.sealed': {} },
          after: {
            [GRACE_MS]: { actions: { type: 'revokeSession', params: ({ context: { session } }) => ({ session }) } },
          },
        },
      },
      on: {
        pause: 'paused',
        'job.requested': {
          guard: ({ context, event }) => event.session === context.session && !context.openJobs.includes(event.job),
          actions: [
            assign(({ context: { openJobs, receipts }, event: { job, task } }) => ({
              openJobs: [...openJobs, job],
              receipts: [...receipts, { job, operation: task.operation, outcome: 'unknown' }].slice(-REMEMBERED_JOBS),
            })),
            { type: 'startJob', params: ({ event: { job, task } }) => ({ job, task }) },
          ],
        },
        'job.done': {
          actions: assign(({ context: { openJobs, receipts }, event: { job, finding } }) => ({
            openJobs: openJobs.filter((other) => other !== job),
            receipts: receipts.map((each) => (each.job === job ? { ...each, outcome: finding.outcome } : each)),
          })),
        },
        'report.sealed': {
          guard: 'isCurrent',
          target: '.reported',
          actions: assign({ sealed: ({ event }) => event.sealed }),
        },
        'session.ended': [
          {
            guard: ({ context, event }) =>
              event.session === context.session && !context.sealed && troubleAfter(event) !== null,
            target: 'paused',
            actions: [
              'countUsage',
              {
                type: 'reportTrouble',
                params: ({ context: { trajectory }, event }) => ({
                  trajectory,
                  trouble: troubleAfter(event) as Trouble,
                }),
              },
            ],
          },
          {
            guard: 'isCurrent',
            target: 'choosing',
            actions: [
              'countUsage',
              assign(({ context: { turns, sealed }, event }) => ({
                turns: afterTurn(turns, event),
                // A report outlives any other ending.
                sealed: event.ending === 'violation' ? null : sealed,
              })),
            ],
          },
        ],
      },
    },
    choosing: {
      always: [
        { guard: ({ context }) => Boolean(context.sealed?.kernel), target: 'verifying' },
        { guard: ({ context }) => context.sealed !== null, target: 'archived' },
        { guard: 'mayGoOn', target: 'withAgent' },
        { target: 'archived' },
      ],
    },
    verifying: {
      entry: [
        assign({ verifications: ({ context }) => context.verifications + 1 }),
        {
          type: 'startJob',
          params: ({ context }) => ({
            job: verificationId(context),
            task: fullEvaluation(context.sealed?.kernel ?? '', context.assignment.incumbent.kernel),
          }),
        },
      ],
      on: {
        pause: {
          target: 'paused',
          actions: { type: 'cancelJobs', params: ({ context }) => ({ jobs: [verificationId(context)] }) },
        },
        'job.done': {
          guard: ({ context, event }) => event.job === verificationId(context),
          target: 'judging',
          actions: assign({ finding: ({ event }) => event.finding }),
        },
      },
    },
    judging: {
      always: [
        { guard: ({ context }) => isFaster(context.finding as Finding), target: 'promoting' },
        {
          guard: ({ context }) => context.finding?.outcome === 'not_established',
          target: 'paused',
          actions: {
            type: 'reportTrouble',
            params: ({ context: { trajectory, finding } }) => ({ trajectory, trouble: troubleOf(finding as Finding) }),
          },
        },
        { target: 'archived' },
      ],
    },
    promoting: { entry: assign({ version: ({ context }) => promote(context) }), always: 'archived' },
    paused: { on: { resume: 'choosing' } },
    archived: {
      type: 'final',
      entry: [
        assign({ outcome: ({ context }) => outcomeOf(context) }),
        {
          type: 'reportOutcome',
          params: ({ context }) => ({ trajectory: context.trajectory, outcome: outcomeOf(context) }),
        },
      ],
    },
  },
});

function nextSession({ id, trajectory, assignment, session, turns, receipts }: EpisodeContext): {
  request: SessionRequest;
  budgetMs: number;
} {
  const { incumbent, history, start, allowance } = assignment;
  const { purpose, conversation, lastWords, usage } = turns;
  const briefing = { purpose, incumbent, history, lastWords, receipts };
  return {
    request: { ...briefing, trajectory: trajectory.id, episode: id, session, conversation, start },
    budgetMs: Math.min(allowance.invocationMs, allowance.activeMs - usage.activeMs),
  };
}

function verificationId({ trajectory, id, verifications }: EpisodeContext): string {
  return derivedRecordId(trajectory.run, 'episode', id, verifications);
}

function promote({ assignment, sealed, finding }: EpisodeContext): Version {
  const claim = { number: assignment.version, kernel: sealed?.kernel ?? '', summary: sealed?.report.summary ?? '' };
  return versionFrom(finding as Finding, { ...claim, origin: 'episode' });
}

function outcomeOf({ id, sealed, finding, version, turns: { usage, lastWords } }: EpisodeContext): EpisodeOutcome {
  const common = { episode: id, tokens: usage.tokens, version, summary: sealed?.report.summary ?? '' };
  const report = sealed?.report;
  if (!report) return { ...common, result: 'unreported', reason: lastWords };
  if (report.status === 'blocked') return { ...common, result: 'blocked', reason: report.blocker };
  if (report.status === 'pivot') return { ...common, result: 'pivot', reason: '' };
  return { ...common, result: version ? 'promoted' : 'rejected', reason: finding?.reason ?? '' };
}
