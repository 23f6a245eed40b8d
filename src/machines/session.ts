// One invocation of a coding agent. It knows nothing of what the Agent is for.
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { AgentOutcome } from '../agent/outcome.ts';
import type { Address } from '../bus/address.ts';
import { FromWork, workEvents } from '../bus/work-events.ts';

/** Totals so far. Time spent waiting for a device is not active time. */
export const Usage = z.object({ tokens: z.number(), activeMs: z.number() });
export type Usage = z.infer<typeof Usage>;

const FromAgent = FromWork.extend({ usage: Usage });

export const SessionEvent = z.discriminatedUnion('type', [
  ...workEvents(AgentOutcome.extend({ usage: Usage })),
  FromAgent.extend({ type: z.literal('agent.started'), conversation: z.string().nullable() }),
  FromAgent.extend({ type: z.enum(['agent.progressed', 'agent.waiting', 'agent.answered']) }),
  z.object({ type: z.literal('revoke') }),
]);

const Ending = z.enum([...AgentOutcome.shape.ending.options, 'timed_out', 'revoked', 'lost']);

/** What a Session tells its parent. */
export const SessionStarted = z.object({
  type: z.literal('session.started'),
  session: z.int(),
  conversation: z.string().nullable(),
});
export const SessionEnded = z.object({
  type: z.literal('session.ended'),
  session: z.int(),
  ending: Ending,
  detail: z.string(),
  usage: Usage,
});

/** The node reports when the Agent has been active for `budgetMs`. A timer here would also count the host's sleep. */
export type Launch<Request = unknown> = { request: Request; budgetMs: number };

export type SessionInput = Launch & { parent: Address; number: number };
export type SessionContext = SessionInput & { usage: Usage; ending: z.infer<typeof Ending> | null; detail: string };

const tellEnding = {
  type: 'tell',
  params: ({ context: { parent, number, ending, detail, usage } }: { context: SessionContext }) => ({
    parent,
    event: SessionEnded.parse({ type: 'session.ended', session: number, ending, detail, usage }),
  }),
} as const;

export const session = setup({
  types: {} as { input: SessionInput; context: SessionContext; events: z.infer<typeof SessionEvent> },
  actions: {
    launch: (_, _params: Launch) => {},
    kill: (_, _params: Record<string, never>) => {},
    tell: (_, _params: { parent: Address; event: z.infer<typeof SessionStarted | typeof SessionEnded> }) => {},
    countUsage: assign({ usage: ({ context, event }) => ('usage' in event ? event.usage : context.usage) }),
  },
  guards: { isOutOfTime: ({ context }) => context.usage.activeMs >= context.budgetMs },
}).createMachine({
  id: 'session',
  context: ({ input }) => ({ ...input, usage: { tokens: 0, activeMs: 0 }, ending: null, detail: '' }),
  initial: 'live',
  states: {
    live: {
      entry: { type: 'launch', params: ({ context: { request, budgetMs } }) => ({ request, budgetMs }) },
      always: { guard: 'isOutOfTime', target: 'revoked', actions: assign({ ending: 'timed_out' }) },
      initial: 'starting',
      states: {
        starting: {
          on: {
            'agent.started': {
              target: 'active',
              actions: {
                type: 'tell',
                params: ({ context: { parent, number }, event: { conversation } }) => ({
                  parent,
                  event: { type: 'session.started', session: number, conversation },
                }),
              },
            },
          },
        },
        active: { on: { 'agent.waiting': { target: 'suspended', actions: 'countUsage' } } },
        suspended: { on: { 'agent.answered': { target: 'active', actions: 'countUsage' } } },
      },
      on: {
        'agent.progressed': { actions: 'countUsage' },
        'work.done': { target: 'ended', actions: assign(({ event }) => event.result) },
        'work.failed': {
          target: 'ended',
          actions: assign(({ event }) => ({ ending: 'unavailable', detail: event.reason })),
        },
        'work.lost': { target: 'lost', actions: assign({ ending: 'lost' }) },
        revoke: { target: 'revoked', actions: assign({ ending: 'revoked' }) },
      },
    },
    ended: { type: 'final', entry: tellEnding },
    lost: { type: 'final', entry: tellEnding },
    revoked: { type: 'final', entry: [{ type: 'kill', params: {} }, tellEnding] },
  },
});
