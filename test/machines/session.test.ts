import { expect, test } from 'vitest';
import { sessionActor } from '../../src/actors/session.ts';
import { Chart, untakenTransitions } from '../support/chart.ts';

const usage = (activeMs: number, tokens = 0) => ({ tokens, activeMs });
const start = () =>
  new Chart(sessionActor, 's', {
    parent: { run: 'run', kind: 'episode', id: 'e' },
    number: 3,
    budgetMs: 1000,
    request: 'r',
  });
const active = () => start().send({ type: 'agent.started', attempt: 1, conversation: 'c', usage: usage(0) });

test('a Session launches its Agent, and tells its parent of the start and the end', () => {
  expect(start().commands).toEqual([
    { do: 'enqueue', queue: 'agent', attempt: 1, payload: { request: 'r', budgetMs: 1000 } },
  ]);
  const session = active();
  expect(session.commands).toMatchObject([{ to: 'episode e', type: 'session.started', session: 3, conversation: 'c' }]);
  session.send({ type: 'work.done', attempt: 1, result: { ending: 'finished', detail: 'bye', usage: usage(5, 70) } });
  expect(session.commands).toMatchObject([
    { type: 'session.ended', session: 3, ending: 'finished', usage: usage(5, 70) },
  ]);
});

test('only the active time that the node reports uses up the budget, and never the clock, as on a host that slept', () => {
  const session = active().send({ type: 'agent.waiting', attempt: 1, usage: usage(400) });
  expect(session.wait(1e9).state).toBe('suspended');
  session.send({ type: 'agent.answered', attempt: 1, usage: usage(400) });
  expect(session.wait(1e9).send({ type: 'agent.progressed', attempt: 1, usage: usage(999) }).state).toBe('active');
  session.send({ type: 'agent.progressed', attempt: 1, usage: usage(1000) });
  expect(session.commands).toMatchObject([{ do: 'withdraw' }, { ending: 'timed_out', usage: usage(1000) }]);
});

test.each([
  [{ type: 'revoke' }, 'revoked', 'revoked'],
  [{ type: 'work.lost', attempt: 1 }, 'lost', 'lost'],
  [{ type: 'work.failed', attempt: 1, reason: 'disk full' }, 'ended', 'unavailable'],
])('tokens spent before %j are still counted', (event, state, ending) => {
  const session = active()
    .send({ type: 'agent.progressed', attempt: 1, usage: usage(9, 500) })
    .send(event);
  expect(session.state).toBe(state);
  expect(session.commands.at(-1)).toMatchObject({ type: 'session.ended', ending, usage: usage(9, 500) });
  expect(session.commands.some((command) => command.do === 'withdraw')).toBe(state === 'revoked');
});

test('the tests above take every transition', () => {
  expect(untakenTransitions(sessionActor)).toEqual([]);
});
