import type { Address } from '../bus/address.ts';
import { type Command, defineActor } from '../bus/definition.ts';
import { accountOf, BudgetEvent, budget } from '../machines/budget.ts';
import { budgetOf } from './addresses.ts';

/** A suite spends as a Session does. The budget knows it as `suite.<id>`. */
function sessionIn(run: string, name: string): Address {
  const [id = '', kind = 'session'] = name.split('.').reverse();
  return { run, kind, id };
}

export function tellBudget({ run, kind, id }: Address, type: string, fields: object): Command[] {
  return [
    { do: 'send', to: budgetOf(run), event: { type, session: kind === 'session' ? id : `${kind}.${id}`, ...fields } },
  ];
}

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
