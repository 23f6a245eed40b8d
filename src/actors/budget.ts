import type { Address } from '../bus/address.ts';
import { type Command, defineActor } from '../bus/definition.ts';
import { accountOf, BudgetEvent, budget } from '../machines/budget.ts';

const sessionIn = (run: string, id: string): Address => ({ run, kind: 'session', id });

export const budgetActor = defineActor({
  kind: 'budget',
  version: 1,
  machine: budget,
  events: BudgetEvent,
  effects: {
    admit: ({ session, pricing }, { run }) => [
      { do: 'send', to: sessionIn(run, session), event: { type: 'budget.admitted', pricing } },
    ],
    recall: ({ sessions }, { run }) =>
      sessions.map((id): Command => ({ do: 'send', to: sessionIn(run, id), event: { type: 'revoke' } })),
    announce: ({ owner, sessions, limit }, { run }) =>
      [owner, ...sessions.map((id) => sessionIn(run, id))].map(
        (to): Command => ({ do: 'send', to, event: { type: 'budget.spent', limit } }),
      ),
  },
  view: accountOf,
});
