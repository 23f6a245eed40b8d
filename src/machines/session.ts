// One invocation of a coding agent. It knows nothing of what the Agent is for.
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { Conclusion } from '../agent/outcome.ts';
import { NOTHING_SPENT, Spending } from '../agent/spending.ts';
import type { Address } from '../bus/address.ts';
import { FromWork, workEvents } from '../bus/work-events.ts';
import { BudgetSpent, Pricing } from './budget.ts';

/** A node that has not said by now what a stopped Agent had spent is taken to have gone. */
const STOPPING_MS = 10_000;

/** Totals so far. Time spent suspended is not active time. */
export const Usage = Spending.extend({ activeMs: z.number() });
export type Usage = z.infer<typeof Usage>;
export const NO_USAGE: Usage = { ...NOTHING_SPENT, activeMs: 0 };

const FromAgent = FromWork.extend({ usage: Usage });

export const SessionEvent = z.discriminatedUnion('type', [
  ...workEvents(Conclusion.extend({ usage: Usage })),
  FromAgent.extend({ type: z.literal('agent.started'), conversation: z.string().nullable() }),
  FromAgent.extend({ type: z.enum(['agent.progressed', 'agent.waiting', 'agent.answered', 'agent.stopped']) }),
  z.object({ type: z.literal('budget.admitted'), pricing: Pricing }),
  BudgetSpent,
  z.object({ type: z.enum(['revoke', 'control.revoke']) }),
]);

/** `failed` is a fault of the node. `over_budget` stops the work so that it can go on under a higher limit. */
export const Ending = z.enum([...Conclusion.shape.ending.options, 'timed_out', 'over_budget', 'lost', 'failed']);
export type Ending = z.infer<typeof Ending>;

/** What a Session tells its parent. */
export const SessionStarted = z.object({
  type: z.literal('session.started'),
  session: z.int(),
  conversation: z.string().nullable(),
});
export const SessionEnded = Conclusion.extend({
  type: z.literal('session.ended'),
  session: z.int(),
  ending: Ending,
  usage: Usage,
});
export type SessionEnded = z.infer<typeof SessionEnded>;

/** The node reports when the Agent has been active for `budgetMs`. A timer here would also count the host's sleep. */
export type Launch<Request = unknown> = { request: Request; budgetMs: number; pricing: Pricing };

export type SessionInput = Omit<Launch, 'pricing'> & { parent: Address; number: number };
export type SessionContext = SessionInput & {
  conversation: string | null;
  hasNode: boolean;
  usage: Usage;
  ending: Ending | null;
  detail: string;
  retryAfterMs?: number | undefined;
};

type Scope = { context: SessionContext };

const tellEnding = [
  { type: 'settle', params: ({ context }: Scope) => ({ total: Spending.parse(context.usage) }) },
  {
    type: 'tell',
    params: ({ context }: Scope) => ({
      parent: context.parent,
      event: SessionEnded.parse({ ...context, type: 'session.ended', session: context.number }),
    }),
  },
] as const;

export const session = setup({
  types: {} as { input: SessionInput; context: SessionContext; events: z.infer<typeof SessionEvent> },
  actions: {
    ask: (_, _params: Record<string, never>) => {},
    spend: (_, _params: { total: Spending }) => {},
    settle: (_, _params: { total: Spending }) => {},
    launch: (_, _params: Launch) => {},
    kill: (_, _params: Record<string, never>) => {},
    tell: (_, _params: { parent: Address; event: z.infer<typeof SessionStarted> | SessionEnded }) => {},
    countUsage: assign({ usage: ({ context, event }) => ('usage' in event ? event.usage : context.usage) }),
    noteRevocation: assign(({ event }) =>
      event.type === 'budget.spent' ? { ending: 'over_budget', detail: event.limit } : { ending: 'revoked' },
    ),
  },
  guards: { isOutOfTime: ({ context }) => context.usage.activeMs >= context.budgetMs },
}).createMachine({
  id: 'session',
  context: ({ input }) => ({ ...input, conversation: null, hasNode: false, usage: NO_USAGE, ending: null, detail: '' }),
  initial: 'live',
  states: {
    live: {
      always: { guard: 'isOutOfTime', target: 'stopping', actions: assign({ ending: 'timed_out' }) },
      initial: 'asking',
      states: {
        asking: {
          entry: { type: 'ask', params: {} },
          on: {
            'budget.admitted': {
              target: 'starting',
              actions: {
                type: 'launch',
                params: ({ context: { request, budgetMs }, event: { pricing } }) => ({ request, budgetMs, pricing }),
              },
            },
          },
        },
        starting: {
          on: {
            'work.started': { actions: assign({ hasNode: true }) },
            'agent.started': {
              target: 'active',
              actions: [
                assign({ conversation: ({ event }) => event.conversation }),
                {
                  type: 'tell',
                  params: ({ context: { parent, number, conversation } }) => ({
                    parent,
                    event: { type: 'session.started', session: number, conversation },
                  }),
                },
              ],
            },
          },
        },
        active: { on: { 'agent.waiting': { target: 'suspended', actions: 'countUsage' } } },
        suspended: { on: { 'agent.answered': { target: 'active', actions: 'countUsage' } } },
      },
      on: {
        'agent.progressed': {
          actions: ['countUsage', { type: 'spend', params: ({ event }) => ({ total: Spending.parse(event.usage) }) }],
        },
        'agent.stopped': { actions: 'countUsage' },
        'work.done': { target: 'ended', actions: assign(({ event }) => event.result) },
        'work.failed': {
          target: 'ended',
          actions: assign(({ event }) => ({ ending: 'failed', detail: event.reason })),
        },
        'work.lost': { target: 'lost', actions: assign({ ending: 'lost' }) },
        revoke: { target: 'stopping', actions: 'noteRevocation' },
        'control.revoke': { target: 'stopping', actions: 'noteRevocation' },
        'budget.spent': { target: 'stopping', actions: 'noteRevocation' },
      },
    },
    // Until the node says that the processes have gone, and what they had spent by then.
    stopping: {
      entry: { type: 'kill', params: {} },
      always: { guard: ({ context }) => !context.hasNode, target: 'revoked' },
      after: { [STOPPING_MS]: 'revoked' },
      on: {
        'agent.progressed': { actions: 'countUsage' },
        'agent.stopped': { target: 'revoked', actions: 'countUsage' },
        'work.done': { target: 'revoked', actions: assign({ usage: ({ event }) => event.result.usage }) },
        'work.lost': 'revoked',
      },
    },
    ended: { type: 'final', entry: tellEnding },
    lost: { type: 'final', entry: tellEnding },
    revoked: { type: 'final', entry: tellEnding },
  },
});
