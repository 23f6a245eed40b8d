import { expect, test } from 'vitest';
import { budgetActor } from '../../src/actors/budget.ts';
import { Chart, untakenTransitions } from '../support/chart.ts';
import { spending } from '../support/findings.ts';

const NONE = { tokens: null, usd: null, deadlineMs: null, prices: {} };
const asks = (session: string) => ({ type: 'session.asks', session });
const spent = (session: string, tokens: number, type = 'session.spent') => ({ type, session, total: spending(tokens) });
const limits = (given = {}) => ({ type: 'limits', limits: { ...NONE, ...given } });
const told = ({ commands }: Chart) => commands.map(({ to, type, limit }) => [to, limit ?? type].join(': '));

/** The owner need not be a campaign. */
const withTwoSessions = (given = {}) =>
  new Chart(budgetActor, 'main', { owner: { run: 'run', kind: 'owner', id: 'o' }, limits: NONE })
    .send(limits(given))
    .send(asks('writer'))
    .send(asks('reviewer'));

test('the dollars of all Sessions count together, and reaching the limit stops every one that runs', () => {
  const budget = withTwoSessions({ usd: 1 });
  expect(budget.commands).toMatchObject([{ to: 'session reviewer', pricing: { needsPrice: true } }]);
  budget.send(spent('writer', 300)).send(spent('writer', 600)).send(spent('reviewer', 399));
  expect([budget.state, budget.data.usd]).toEqual(['admitting', 0.999]);
  expect(told(budget.send(spent('reviewer', 400)))).toEqual(
    ['owner o', 'session writer', 'session reviewer'].map((to) => `${to}: --budget-usd 1`),
  );
  budget.send(spent('writer', 650, 'session.settled'));
  expect(budget.data).toMatchObject({ tokens: 1050, usd: 1.05, sessions: ['reviewer'] });
  expect(told(budget.send(asks('late')))).toEqual(['owner o: --budget-usd 1', 'session late: --budget-usd 1']);
});

test('what was spent stays spent under new limits', () => {
  const budget = withTwoSessions({ usd: 1 }).send(spent('writer', 1500, 'session.settled'));
  expect(budget.send(limits({ usd: 1.5 })).data.limit).toBe('--budget-usd 1.5');
  expect(budget.send(limits({ usd: 2 })).data).toMatchObject({ limit: null, usd: 1.5 });
  expect(told(budget.send(asks('next')))).toEqual(['session next: budget.admitted']);
});

test('Sessions that were admitted at other prices, or with no need of one, are revoked so that they ask again', () => {
  const prices = { m: { input: 1, output: 1, cacheRead: 1, cacheWrite: 1 } };
  for (const given of [{ prices }, { usd: 1 }])
    expect(told(withTwoSessions().send(limits(given)))).toEqual(['session writer: revoke', 'session reviewer: revoke']);
  expect(told(withTwoSessions({ usd: 1, prices }).send(limits({ usd: 2, prices })))).toEqual([]);
});

test('a token budget admits no more, and lets the running ones finish, within the other limits', () => {
  const budget = withTwoSessions({ tokens: 100, deadlineMs: 50 });
  expect(told(budget.send(spent('writer', 100)))).toEqual(['owner o: --token-budget 100']);
  expect(told(budget.send(asks('late')))).toContain('session late: --token-budget 100');
  expect(told(budget.wait(50))).toContain('session writer: --deadline');
});

test('a deadline holds from when it was given, and only the latest one', () => {
  const budget = withTwoSessions({ deadlineMs: 1000 })
    .wait(900)
    .send(limits({ deadlineMs: 500 }));
  expect(budget.wait(499).state).toBe('admitting');
  expect(told(budget.wait(1))).toHaveLength(3);
  expect(budget.send(limits()).wait(1e12).state).toBe('admitting');
  expect(budget.send(limits({ deadlineMs: 0 })).data.limit).toBe('--deadline');
});

test('the tests above take every transition', () => {
  expect(untakenTransitions(budgetActor)).toEqual([]);
});
