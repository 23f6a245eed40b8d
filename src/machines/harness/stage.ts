// One Agent's part in authoring: Sessions follow each other until its submissions are accepted or its allowance is gone.
import { assign, setup } from 'xstate';
import { z } from 'zod';
import type { Address } from '../../bus/address.ts';
import { type Brief, submissionsFor } from '../../harness/authoring/brief.ts';
import { describeSlice } from '../../harness/authoring/suite-plan.ts';
import { backoffMs, PROBE_MS } from '../backoff.ts';
import { SessionEnded, SessionStarted, Usage } from '../session.ts';
import { type Trouble, troubleAfter } from '../trouble.ts';
import { afterTurn, mayGoOn, NO_TURNS, type Turns, withUsage } from '../turns.ts';

/** An Agent that has submitted everything gets this long to end its turn. */
const GRACE_MS = 60_000;

const FromTool = z.object({ session: z.int() });

export const Allowance = z.object({ repairs: z.int(), recoveries: z.int(), activeMs: z.number() });

export const StageEvent = z.discriminatedUnion('type', [
  SessionStarted,
  SessionEnded,
  FromTool.extend({ type: z.literal('tool.used'), label: z.string() }),
  FromTool.extend({ type: z.literal('submission.accepted'), name: z.string() }),
  FromTool.extend({ type: z.literal('question.asked'), question: z.string(), patienceMs: z.number() }),
  z.object({ type: z.literal('control.answer'), sender: z.string(), text: z.string() }),
  /** With the allowance that the latest command gives. */
  z.object({ type: z.enum(['pause', 'resume', 'abandon']), allowance: Allowance.optional() }),
]);

export type StageInput = {
  parent: Address;
  brief: Brief;
  /** What the other writers of its round are doing. */
  siblings: string[];
  allowance: z.infer<typeof Allowance>;
};
export type StageContext = StageInput & {
  /** The number of the latest Session. Only its tools are heard. */
  session: number;
  turns: Turns;
  accepted: string[];
  label: string | null;
  question: string | null;
  patienceMs: number;
  answer: string | null;
  trouble: Trouble | null;
  troublesInARow: number;
};

/** What the node that runs a Session needs to know. */
export type StageRequest = Pick<StageContext, 'brief' | 'siblings' | 'session' | 'accepted'> &
  Pick<Turns, 'purpose' | 'lastWords' | 'conversation'>;

const isComplete = ({ brief, accepted }: StageContext): boolean => accepted.length >= submissionsFor(brief);

export const StageView = Usage.extend({
  role: z.string(),
  slice: z.string().nullable(),
  session: z.int(),
  accepted: z.array(z.string()),
  complete: z.boolean(),
  last_words: z.string(),
  /** Of the latest thing that its Agent read, tried or submitted. */
  label: z.string().nullable(),
  question: z.string().nullable(),
  answer: z.string().nullable(),
  trouble: z.string().nullable(),
});
export type StageView = z.infer<typeof StageView>;

export function viewOf(context: StageContext): StageView {
  const { brief, session, turns, accepted, label, question, answer, trouble } = context;
  return {
    ...{ ...turns.usage, session, accepted, label, question, answer },
    role: brief.role,
    slice: 'slice' in brief ? describeSlice(brief.slice) : null,
    complete: isComplete(context),
    last_words: turns.lastWords,
    trouble: trouble?.reason ?? null,
  };
}

type Scope = { context: StageContext };
const revoke = { type: 'revokeSession', params: ({ context: { session } }: Scope) => ({ session }) } as const;

export const stage = setup({
  types: {} as { input: StageInput; context: StageContext; events: z.infer<typeof StageEvent> },
  actions: {
    startSession: (_, _params: { request: StageRequest; budgetMs: number }) => {},
    revokeSession: (_, _params: { session: number }) => {},
    reportTrouble: (_, _params: { parent: Address; trouble: Trouble }) => {},
    reportEnd: (_, _params: { parent: Address; isComplete: boolean; lastWords: string }) => {},
    countUsage: assign({
      turns: ({ context: { turns }, event }) => ('usage' in event ? withUsage(turns, event.usage) : turns),
    }),
  },
  guards: {
    isCurrent: ({ context, event }) => 'session' in event && event.session === context.session,
    isComplete: ({ context }) => isComplete(context),
    needs: ({ context }, remedy: Trouble['remedy']) => context.trouble?.remedy === remedy,
  },
  delays: {
    patience: ({ context }) => context.patienceMs,
    backoff: ({ context }) => Math.max(backoffMs(context.troublesInARow), context.trouble?.retryAfterMs ?? 0),
    renewal: ({ context }) => Math.max(backoffMs(context.troublesInARow), context.trouble?.retryAfterMs ?? PROBE_MS),
  },
}).createMachine({
  id: 'stage',
  context: ({ input }) => ({
    ...input,
    session: 0,
    turns: NO_TURNS,
    accepted: [],
    label: null,
    question: null,
    patienceMs: 0,
    answer: null,
    trouble: null,
    troublesInARow: 0,
  }),
  initial: 'withAgent',
  on: { 'session.ended': { actions: 'countUsage' }, pause: '.paused', abandon: '.abandoned' },
  states: {
    withAgent: {
      entry: [
        assign({ session: ({ context }) => context.session + 1, trouble: null }),
        { type: 'startSession', params: ({ context }) => nextSession(context) },
      ],
      exit: revoke,
      initial: 'working',
      states: {
        working: {
          always: { guard: 'isComplete', target: 'submitted' },
          on: {
            'question.asked': {
              guard: 'isCurrent',
              target: 'asking',
              actions: assign(({ event: { question, patienceMs } }) => ({ question, patienceMs, answer: null })),
            },
          },
        },
        asking: {
          exit: assign({ question: null }),
          after: { patience: 'working' },
          on: { 'control.answer': { target: 'working', actions: assign({ answer: ({ event }) => event.text }) } },
        },
        submitted: { after: { [GRACE_MS]: { actions: revoke } } },
      },
      on: {
        'session.started': {
          guard: 'isCurrent',
          actions: assign({
            turns: ({ context, event }) => ({
              ...context.turns,
              conversation: event.conversation,
              purpose: 'continue',
            }),
          }),
        },
        'tool.used': {
          guard: 'isCurrent',
          actions: assign({ label: ({ event }) => event.label, troublesInARow: 0 }),
        },
        'submission.accepted': {
          guard: 'isCurrent',
          actions: assign(({ context, event: { name } }) => ({
            accepted: [...new Set([...context.accepted, name])],
            label: name,
          })),
        },
        'session.ended': {
          guard: 'isCurrent',
          target: 'choosing',
          actions: [
            'countUsage',
            assign(({ context: { turns, troublesInARow }, event }) => {
              const trouble = troubleAfter(event);
              return trouble ? { trouble, troublesInARow: troublesInARow + 1 } : { turns: afterTurn(turns, event) };
            }),
          ],
        },
      },
    },
    choosing: {
      always: [
        { guard: 'isComplete', target: 'ended' },
        { guard: { type: 'needs', params: 'retry' }, target: 'waiting.outage' },
        { guard: { type: 'needs', params: 'pause' }, target: 'waiting.held' },
        {
          guard: ({ context }) => context.trouble !== null,
          target: 'paused',
          actions: {
            type: 'reportTrouble',
            params: ({ context: { parent, trouble } }) => ({ parent, trouble: trouble as Trouble }),
          },
        },
        { guard: ({ context }) => mayGoOn(context.turns, context.allowance), target: 'withAgent' },
        { target: 'ended' },
      ],
    },
    waiting: {
      initial: 'outage',
      states: {
        outage: { after: { backoff: '#stage.withAgent' } },
        held: { after: { renewal: '#stage.withAgent' } },
      },
      on: { resume: 'withAgent' },
    },
    paused: {
      on: {
        resume: {
          target: 'choosing',
          actions: assign(({ context, event }) => ({ trouble: null, allowance: event.allowance ?? context.allowance })),
        },
      },
    },
    ended: {
      type: 'final',
      entry: {
        type: 'reportEnd',
        params: ({ context }) => ({
          parent: context.parent,
          isComplete: isComplete(context),
          lastWords: context.turns.lastWords,
        }),
      },
    },
    abandoned: { type: 'final' },
  },
});

function nextSession({ brief, siblings, session, accepted, turns, allowance }: StageContext): {
  request: StageRequest;
  budgetMs: number;
} {
  const { purpose, lastWords, conversation, usage } = turns;
  return {
    request: { brief, siblings, session, accepted, purpose, lastWords, conversation },
    budgetMs: allowance.activeMs - usage.activeMs,
  };
}
