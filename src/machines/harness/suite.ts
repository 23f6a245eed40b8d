// One run of a bundle's scenarios. Its worlds are processes of one node, so it keeps only what outlives them: receipts.
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { NOTHING_SPENT, Spending, sumOf } from '../../agent/spending.ts';
import { FromWork, workEvents } from '../../bus/work-events.ts';
import { BudgetSpent, Pricing } from '../budget.ts';

/** A node that has not wound up its work by now is taken to have gone. */
const STOPPING_MS = 10_000;

/** `refused`: the bundle or the repository cannot be run. `failed`: the node erred. */
const Ending = z.object({ status: z.enum(['completed', 'stopped', 'refused', 'failed']), reason: z.string() });

/** `spent` is this attempt's total so far, and `news` has lines for the operator. */
const Report = FromWork.extend({ graded: z.int(), spent: Spending, news: z.array(z.string()) });

export const SuiteEvent = z.discriminatedUnion('type', [
  ...workEvents(Ending),
  Report.extend({ type: z.literal('suite.progressed') }),
  FromWork.extend({ type: z.literal('suite.stopped') }),
  z.object({ type: z.literal('budget.admitted'), pricing: Pricing }),
  BudgetSpent,
  /** The command has been run, for the first time or again. Only a suite that `spends` asks the budget. */
  z.object({ type: z.literal('launch'), plan: z.unknown(), spends: z.boolean() }),
  z.object({ type: z.literal('control.cancel'), sender: z.string() }),
]);

export const SuiteView = z.object({
  graded: z.int(),
  spent: Spending,
  news: z.array(z.string()),
  ending: Ending.nullable(),
});
export type SuiteView = z.infer<typeof SuiteView>;

export type SuiteWork<Plan = unknown> = { plan: Plan; pricing: Pricing };
type Context = SuiteView & { plan: unknown; spends: boolean; attempt: number; earlier: Spending };

const FREE: Pricing = { prices: {}, needsPrice: false };

export const suite = setup({
  types: {} as { context: Context; events: z.infer<typeof SuiteEvent> },
  actions: {
    ask: (_, _params: Record<string, never>) => {},
    spend: (_, _params: { total: Spending }) => {},
    settle: (_, _params: { total: Spending }) => {},
    enqueue: (_, _params: { attempt: number; work: SuiteWork }) => {},
    withdraw: (_, _params: { attempt: number }) => {},
    takeReport: assign(({ event }) =>
      'graded' in event ? { graded: event.graded, spent: event.spent, news: event.news } : {},
    ),
    noteStop: assign(({ event }) => ({
      ending: {
        status: 'stopped',
        reason: event.type === 'budget.spent' ? `reached ${event.limit}` : 'it was cancelled',
      },
    })),
  },
  guards: { isCurrent: ({ context, event }) => 'attempt' in event && event.attempt === context.attempt },
}).createMachine({
  id: 'suite',
  context: {
    plan: null,
    spends: false,
    attempt: 0,
    graded: 0,
    spent: NOTHING_SPENT,
    earlier: NOTHING_SPENT,
    news: [],
    ending: null,
  },
  initial: 'idle',
  states: {
    idle: {
      on: {
        launch: {
          target: 'working',
          actions: assign(({ context, event: { plan, spends } }) => ({
            ...{ plan, spends, attempt: context.attempt + 1, ending: null, news: [] },
            ...{ earlier: sumOf([context.earlier, context.spent]), spent: NOTHING_SPENT },
          })),
        },
      },
    },
    working: {
      exit: { type: 'settle', params: ({ context }) => ({ total: context.spent }) },
      initial: 'choosing',
      on: {
        'suite.progressed': {
          guard: 'isCurrent',
          actions: ['takeReport', { type: 'spend', params: ({ event }) => ({ total: event.spent }) }],
        },
        'work.done': { guard: 'isCurrent', target: 'idle', actions: assign({ ending: ({ event }) => event.result }) },
        'work.failed': {
          guard: 'isCurrent',
          target: 'idle',
          actions: assign({ ending: ({ event }) => ({ status: 'failed', reason: event.reason }) }),
        },
        // The command that started it has gone. Running that again goes on from the receipts.
        'work.lost': { guard: 'isCurrent', target: 'idle' },
      },
      states: {
        choosing: {
          always: [
            { guard: ({ context }) => context.spends, target: 'asking' },
            {
              target: 'running',
              actions: {
                type: 'enqueue',
                params: ({ context: { attempt, plan } }) => ({ attempt, work: { plan, pricing: FREE } }),
              },
            },
          ],
        },
        asking: {
          entry: { type: 'ask', params: {} },
          on: {
            'budget.admitted': {
              target: 'running',
              actions: {
                type: 'enqueue',
                params: ({ context: { attempt, plan }, event: { pricing } }) => ({ attempt, work: { plan, pricing } }),
              },
            },
            'budget.spent': { target: '#suite.idle', actions: 'noteStop' },
            'control.cancel': { target: '#suite.idle', actions: 'noteStop' },
          },
        },
        running: {
          on: {
            'budget.spent': { target: 'stopping', actions: 'noteStop' },
            'control.cancel': { target: 'stopping', actions: 'noteStop' },
          },
        },
        stopping: {
          entry: { type: 'withdraw', params: ({ context: { attempt } }) => ({ attempt }) },
          after: { [STOPPING_MS]: '#suite.idle' },
          on: { 'suite.stopped': { guard: 'isCurrent', target: '#suite.idle' } },
        },
      },
    },
  },
});
