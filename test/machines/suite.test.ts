import { expect, test } from 'vitest';
import { suiteActor } from '../../src/actors/harness/suite.ts';
import { Chart, untakenTransitions } from '../support/chart.ts';
import { spending } from '../support/findings.ts';

const pricing = { prices: {}, needsPrice: true };
const launch = (spends: boolean) => ({ type: 'launch', plan: 'plan', spends });
const progressed = (attempt: number, tokens: number) => ({
  type: 'suite.progressed',
  attempt,
  graded: 3,
  spent: spending(tokens),
  news: [],
});
const asking = () => new Chart(suiteActor, 's', null).send(launch(true));
const running = () => asking().send({ type: 'budget.admitted', pricing });

test('a replay needs no budget, and a live suite asks it and reports to it as a Session does', () => {
  const replay = new Chart(suiteActor, 's', null).send(launch(false));
  expect(replay.commands).toMatchObject([{ do: 'enqueue', payload: { plan: 'plan' } }]);
  expect(asking().commands).toMatchObject([{ to: 'budget main', type: 'session.asks', session: 'suite.s' }]);
  const suite = running().send(progressed(1, 70));
  expect(suite.commands).toMatchObject([{ type: 'session.spent', total: spending(70) }]);
  suite.send({ type: 'work.done', attempt: 1, result: { status: 'completed', reason: '' } });
  expect([suite.state, suite.commands]).toMatchObject(['idle', [{ type: 'session.settled', total: spending(70) }]]);
});

test('after its node is lost it waits for the command, and then adds to what was spent', () => {
  const suite = running().send(progressed(1, 70)).send({ type: 'work.lost', attempt: 1 });
  expect([suite.state, suite.data.ending]).toEqual(['idle', null]);
  suite.send(launch(true)).send({ type: 'budget.admitted', pricing }).send(progressed(2, 30)).send(progressed(1, 999));
  expect(suite.data.spent).toEqual(spending(100));
  expect(suite.send({ type: 'work.failed', attempt: 2, reason: 'disk full' }).data.ending).toEqual({
    status: 'failed',
    reason: 'disk full',
  });
});

test.each([
  [{ type: 'budget.spent', limit: '--deadline' }, 'reached --deadline'],
  [{ type: 'control.cancel', sender: 'ops' }, 'it was cancelled'],
])('%j stops it, once its last receipts are stored', (event, reason) => {
  expect(asking().send(event).data.ending).toEqual({ status: 'stopped', reason });
  const suite = running().send(event);
  expect([suite.state, suite.commands]).toMatchObject(['stopping', [{ do: 'withdraw' }]]);
  suite.send(progressed(1, 70)).send({ type: 'suite.stopped', attempt: 1 });
  expect([suite.state, suite.data]).toMatchObject(['idle', { spent: spending(70), ending: { reason } }]);
  expect(running().send(event).wait(10_000).state).toBe('idle');
});

test('the tests above take every transition', () => {
  expect(untakenTransitions(suiteActor)).toEqual([]);
});
