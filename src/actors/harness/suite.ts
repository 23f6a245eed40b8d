import { sumOf } from '../../agent/spending.ts';
import type { Address } from '../../bus/address.ts';
import { defineActor } from '../../bus/definition.ts';
import { SuiteEvent, type SuiteView, suite } from '../../machines/harness/suite.ts';
import { tellBudget } from '../budget.ts';

export const SUITE_QUEUE = 'suite';

export const suiteOf = (run: string, id: string): Address => ({ run, kind: 'suite', id });

export const suiteActor = defineActor({
  kind: 'suite',
  version: 1,
  machine: suite,
  events: SuiteEvent,
  effects: {
    ask: (_, self) => tellBudget(self, 'session.asks', {}),
    spend: (spent, self) => (spent.total.tokens ? tellBudget(self, 'session.spent', spent) : []),
    settle: (spent, self) => tellBudget(self, 'session.settled', spent),
    enqueue: ({ attempt, work }) => [{ do: 'enqueue', queue: SUITE_QUEUE, attempt, payload: work }],
    withdraw: ({ attempt }) => [{ do: 'withdraw', queue: SUITE_QUEUE, attempt }],
  },
  view: ({ graded, earlier, spent, news, ending }): SuiteView => ({
    graded,
    spent: sumOf([earlier, spent]),
    news,
    ending,
  }),
});
