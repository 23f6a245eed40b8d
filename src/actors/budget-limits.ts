import type { Address } from '../bus/address.ts';
import type { Bus } from '../bus/bus.ts';
import { Account, type BudgetInput, type SpendingLimits } from '../machines/budget.ts';
import { randomHex } from '../system/digest.ts';
import { budgetOf } from './addresses.ts';

/**
 * Gives a run its budget, or new limits. Call it before the node starts, so that no Session is admitted under the old
 * ones. Once a node runs, the function that it returns reads the account as it stands under the new ones.
 */
export async function setLimits(bus: Bus, owner: Address, limits: SpendingLimits): Promise<() => Promise<Account>> {
  const budget = budgetOf(owner.run);
  const letter = {
    is: 'event',
    event: { type: 'limits', limits },
    stamp: { sender: randomHex(12), count: 1 },
  } as const;
  await bus.post.spawn(budget, { owner, limits } satisfies BudgetInput);
  await bus.link.persist(() => bus.post.drop(budget, letter));
  return async () => Account.parse((await bus.post.ask(budget, letter.event, letter.stamp))?.data);
}
