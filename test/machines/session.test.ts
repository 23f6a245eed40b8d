import { expect, test } from 'vitest';
import { sessionActor } from '../../src/actors/session.ts';
import { Chart, untakenTransitions } from '../support/chart.ts';
import { spending } from '../support/findings.ts';

const usage = (activeMs: number, tokens = 0) => ({ ...spending(tokens), activeMs });
const from = (type: string, activeMs = 0, tokens = 0) => ({ type, attempt: 1, usage: usage(activeMs, tokens) });
const done = (ending: string, tokens: number, more = {}) => ({
  type: 'work.done',
  attempt: 1,
  result: { ending, detail: 'bye', usage: usage(5, tokens), ...more },
});
const pricing = { prices: {}, needsPrice: true };

const asking = () =>
  new Chart(sessionActor, 's', {
    parent: { run: 'run', kind: 'episode', id: 'e' },
    number: 3,
    budgetMs: 1000,
    request: 'r',
  });
const queued = () => asking().send({ type: 'budget.admitted', pricing });
const active = () =>
  queued()
    .send({ type: 'work.started', attempt: 1 })
    .send({ ...from('agent.started'), conversation: 'c' });

test('a Session launches its Agent once the budget admits it, and tells its parent of the start and the end', () => {
  expect(asking().commands).toEqual([{ do: 'send', to: 'budget main', type: 'session.asks', session: 's' }]);
  expect(queued().commands).toEqual([
    { do: 'enqueue', queue: 'agent', attempt: 1, payload: { request: 'r', budgetMs: 1000, pricing } },
  ]);
  const session = active();
  expect(session.commands).toMatchObject([{ to: 'episode e', type: 'session.started', session: 3, conversation: 'c' }]);
  expect(session.send(from('agent.progressed', 1, 30)).commands).toMatchObject([
    { to: 'budget main', type: 'session.spent', total: spending(30) },
  ]);
  expect(session.send(done('quota', 70, { retryAfterMs: 9 })).commands).toMatchObject([
    { to: 'budget main', type: 'session.settled', total: spending(70) },
    { type: 'session.ended', session: 3, ending: 'quota', retryAfterMs: 9, usage: usage(5, 70) },
  ]);
});

test('one that the budget turns away launches nothing', () => {
  const { commands } = asking().send({ type: 'budget.spent', limit: '--deadline' });
  expect(commands.map((command) => command.do)).not.toContain('enqueue');
  expect(commands.at(-1)).toMatchObject({ ending: 'over_budget', detail: '--deadline' });
});

test('only the active time that the node reports uses up the budget, and never the clock, as on a host that slept', () => {
  const session = active().send(from('agent.waiting', 400));
  expect(session.wait(1e9).state).toBe('suspended');
  session.send(from('agent.answered', 400));
  expect(session.wait(1e9).send(from('agent.progressed', 999)).state).toBe('active');
  expect(session.send(from('agent.progressed', 1000)).commands.at(-1)).toMatchObject({ do: 'withdraw' });
  expect(session.send(from('agent.stopped', 1010)).commands.at(-1)).toMatchObject({
    ending: 'timed_out',
    usage: usage(1010),
  });
});

test.each([
  [{ type: 'revoke' }, 'revoked'],
  [{ type: 'control.revoke' }, 'revoked'],
  [{ type: 'budget.spent', limit: '--budget-usd 1' }, 'over_budget'],
])('after %j it waits for what the Agent had spent by its death', (event, ending) => {
  const stopping = () =>
    active()
      .send(from('agent.progressed', 9, 500))
      .send(event);
  expect(stopping().commands).toMatchObject([{ do: 'withdraw' }]);
  const lasts = [
    stopping().send(from('agent.stopped', 10, 600)),
    stopping().send(done('finished', 700)),
    stopping().send({ type: 'work.lost', attempt: 1 }),
    stopping().wait(10_000),
    stopping()
      .send(from('agent.progressed', 10, 800))
      .wait(10_000),
  ].map(({ commands }) => commands.at(-1));
  expect(lasts).toMatchObject([600, 700, 500, 500, 800].map((tokens) => ({ ending, usage: { tokens } })));
  expect(queued().send(event).state).toBe('revoked');
});

test.each([
  [{ type: 'work.lost', attempt: 1 }, 'lost', 'lost'],
  [{ type: 'work.failed', attempt: 1, reason: 'disk full' }, 'ended', 'failed'],
])('tokens spent before %j are still counted', (event, state, ending) => {
  const session = active()
    .send(from('agent.stopped', 9, 500))
    .send(event);
  expect(session.state).toBe(state);
  expect(session.commands).toMatchObject([{ total: spending(500) }, { ending, usage: usage(9, 500) }]);
});

test('the tests above take every transition', () => {
  expect(untakenTransitions(sessionActor)).toEqual([]);
});
