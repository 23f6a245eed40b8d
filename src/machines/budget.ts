// What a run may spend on models. Every Session asks here before it starts and reports here as it goes, whatever it is for.
import { assign, cancel, enqueueActions, setup } from 'xstate';
import { z } from 'zod';
import { NOTHING_SPENT, Spending, sumOf } from '../agent/spending.ts';
import type { Address } from '../bus/address.ts';

const Rates = z.object({ input: z.number(), output: z.number(), cacheRead: z.number(), cacheWrite: z.number() });

/** Null for no limit. The deadline is counted from when the limits arrive. */
export const SpendingLimits = z.object({
  tokens: z.number().nullable(),
  usd: z.number().nullable(),
  deadlineMs: z.number().nullable(),
  prices: z.record(z.string(), Rates),
});
export type SpendingLimits = z.infer<typeof SpendingLimits>;

/** What an admitted Session must know to count its cost. */
export const Pricing = z.object({ prices: SpendingLimits.shape.prices, needsPrice: z.boolean() });
export type Pricing = z.infer<typeof Pricing>;

export const BudgetEvent = z.discriminatedUnion('type', [
  z.object({ type: z.literal('limits'), limits: SpendingLimits }),
  z.object({ type: z.literal('session.asks'), session: z.string() }),
  z.object({ type: z.literal('session.spent'), session: z.string(), total: Spending }),
  z.object({ type: z.literal('session.settled'), session: z.string(), total: Spending }),
]);

/** What the budget tells its owner, and the Sessions that it stops or turns away. */
export const BudgetSpent = z.object({ type: z.literal('budget.spent'), limit: z.string() });

export const Account = Spending.extend({ limit: z.string().nullable(), sessions: z.array(z.string()) });
export type Account = z.infer<typeof Account>;

export type BudgetInput = { owner: Address; limits: SpendingLimits };
export type BudgetContext = BudgetInput & {
  settled: Spending;
  /** By Session. */
  open: Record<string, Spending>;
  /** The limit that has been reached, as the user gave it. */
  limit: string | null;
};

export function accountOf({ settled, open, limit }: BudgetContext): Account {
  return { ...sumOf([settled, ...Object.values(open)]), limit, sessions: Object.keys(open) };
}

function pricingOf({ prices, usd }: SpendingLimits): Pricing {
  return { prices, needsPrice: usd !== null };
}

function outdatedBy(next: SpendingLimits, { limits, open }: BudgetContext): string[] {
  return JSON.stringify(pricingOf(next)) === JSON.stringify(pricingOf(limits)) ? [] : Object.keys(open);
}

type Event = z.infer<typeof BudgetEvent> | { type: 'deadline' };

const announce = (sessionsOf: (context: BudgetContext, event: Event) => string[]) =>
  ({
    type: 'announce',
    params: ({ context, event }: { context: BudgetContext; event: Event }) => ({
      owner: context.owner,
      sessions: sessionsOf(context, event),
      limit: context.limit ?? '',
    }),
  }) as const;

export const budget = setup({
  types: {} as { input: BudgetInput; context: BudgetContext; events: Event },
  actions: {
    admit: (_, _params: { session: string; pricing: Pricing }) => {},
    recall: (_, _params: { sessions: string[] }) => {},
    announce: (_, _params: { owner: Address; sessions: string[]; limit: string }) => {},
  },
  guards: {
    isOutOfDollars: ({ context }) => accountOf(context).usd >= (context.limits.usd ?? Infinity),
    isOutOfTokens: ({ context }) => accountOf(context).tokens >= (context.limits.tokens ?? Infinity),
    isLate: ({ context }) => context.limits.deadlineMs === 0,
  },
}).createMachine({
  id: 'budget',
  context: ({ input }) => ({ ...input, settled: NOTHING_SPENT, open: {}, limit: null }),
  initial: 'running',
  on: {
    limits: {
      target: '.running',
      reenter: true,
      actions: [
        // One that is still queued from the last command would count at the old prices.
        { type: 'recall', params: ({ context, event }) => ({ sessions: outdatedBy(event.limits, context) }) },
        assign(({ event }) => ({ limits: event.limits, limit: null })),
      ],
    },
    'session.asks': { actions: announce((_, event) => ('session' in event ? [event.session] : [])) },
    'session.spent': {
      actions: assign({ open: ({ context, event }) => ({ ...context.open, [event.session]: event.total }) }),
    },
    'session.settled': {
      actions: assign(({ context: { open, settled }, event: { session, total } }) => {
        const { [session]: _ended, ...others } = open;
        return { open: others, settled: sumOf([settled, total]) };
      }),
    },
  },
  states: {
    running: {
      entry: enqueueActions(({ context: { limits }, enqueue }) => {
        if (limits.deadlineMs) enqueue.raise({ type: 'deadline' }, { id: 'deadline', delay: limits.deadlineMs });
      }),
      exit: cancel('deadline'),
      on: { deadline: { target: 'spent', actions: assign({ limit: '--deadline' }) } },
      always: [
        { guard: 'isLate', target: 'spent', actions: assign({ limit: '--deadline' }) },
        {
          guard: 'isOutOfDollars',
          target: 'spent',
          actions: assign({ limit: ({ context }) => `--budget-usd ${context.limits.usd}` }),
        },
      ],
      initial: 'admitting',
      states: {
        admitting: {
          always: { guard: 'isOutOfTokens', target: 'closed' },
          on: {
            'session.asks': {
              actions: [
                assign({ open: ({ context, event }) => ({ ...context.open, [event.session]: NOTHING_SPENT }) }),
                {
                  type: 'admit',
                  params: ({ context: { limits }, event: { session } }) => ({
                    session,
                    pricing: pricingOf(limits),
                  }),
                },
              ],
            },
          },
        },
        // A token budget lets the running Sessions finish.
        closed: {
          entry: [assign({ limit: ({ context }) => `--token-budget ${context.limits.tokens}` }), announce(() => [])],
        },
      },
    },
    spent: { entry: announce(({ open }) => Object.keys(open)) },
  },
});
