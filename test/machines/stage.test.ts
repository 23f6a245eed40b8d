import { expect, test } from 'vitest';
import { stageActor } from '../../src/actors/harness/stage.ts';
import { Chart, untakenTransitions } from '../support/chart.ts';
import { spending } from '../support/findings.ts';

const WRITER = { role: 'scenarios', slice: { useCase: 'Refund', angles: ['plain', 'late'], broken: [] } };

const accepted = (name: string, session = 1) => ({ type: 'submission.accepted', session, name });
const asked = (patienceMs: number) => ({ type: 'question.asked', session: 1, question: 'Which?', patienceMs });
const ANSWER = { type: 'control.answer', sender: 'ops', text: 'That.' };
const ended = (session: number, ending = 'finished', more = {}) => ({
  type: 'session.ended',
  session,
  ending,
  detail: 'last words',
  usage: { ...spending(10), activeMs: 1 },
  ...more,
});

function working(brief: object = { role: 'understand' }, allowance = {}) {
  const parent = { run: 'run', kind: 'harness', id: 'main' };
  const input = { parent, brief, siblings: [], allowance: { repairs: 1, recoveries: 1, activeMs: 1e6, ...allowance } };
  return new Chart(stageActor, 's', input).send({ type: 'session.started', session: 1, conversation: 'talk' });
}

test('it is complete once its whole share is accepted, and a name counts once', () => {
  const stage = working(WRITER).send(accepted('a')).send(accepted('a')).send(accepted('b', 0));
  expect(stage.state).toBe('working');
  expect(stage.send(accepted('b')).state).toBe('submitted');
  expect(stage.wait(60_000).commands).toEqual([{ do: 'send', to: 'session s-1', type: 'revoke' }]);
  expect(stage.send(ended(1, 'revoked')).commands.at(-1)).toMatchObject({ type: 'stage.ended', isComplete: true });
});

test('an accepted submission outlives any ending', () => {
  expect(working().send(accepted('a')).send(ended(1, 'quota')).state).toBe('ended');
});

test('an Agent that stops short is asked again, as often as is allowed, and keeps what was accepted', () => {
  const stage = working(WRITER).send(accepted('a')).send(ended(1));
  const request = { purpose: 'repair', conversation: 'talk', accepted: ['a'], session: 2 };
  expect(stage.commands.at(-1)).toMatchObject({ to: 'session s-2', request, budgetMs: 1e6 - 1 });
  expect(stage.send(ended(2, 'crashed')).commands.at(-1)).toMatchObject({ isComplete: false, lastWords: 'last words' });
  expect(stage.data).toMatchObject({ accepted: ['a'], tokens: 20 });
});

test('a lost Session uses up nothing', () => {
  const stage = working(WRITER, { repairs: 0 }).send(ended(1, 'lost'));
  expect(stage.commands.at(-1)).toMatchObject({ request: { purpose: 'continue', conversation: 'talk' } });
});

test('a question waits for its answer, but no longer than it was to', () => {
  const stage = working().send(asked(1_000));
  expect(stage.wait(999).data).toMatchObject({ question: 'Which?', answer: null });
  expect(stage.send(ANSWER).data).toMatchObject({ question: null, answer: 'That.' });
  expect(stage.send(asked(0)).wait(0).send(ANSWER).data).toMatchObject({ question: null, answer: null });
});

test('a busy model is waited for, longer each time until it answers', () => {
  const stage = working().send(ended(1, 'overload'));
  expect([stage.wait(4_999).state, stage.wait(1).state]).toEqual(['outage', 'working']);
  expect([stage.send(ended(2, 'overload')).wait(9_999).state, stage.wait(1).state]).toEqual(['outage', 'working']);
  expect(stage.send({ type: 'tool.used', session: 3, label: 'read a' }).data.label).toBe('read a');
  expect(stage.send(ended(3, 'overload')).wait(5_000).state).toBe('working');
});

test('a quota is waited for until it is renewed, or the operator says so', () => {
  const held = () => working().send(ended(1, 'quota', { retryAfterMs: 1e6 }));
  expect([held().wait(1e6 - 1).state, held().wait(1e6).state]).toEqual(['held', 'working']);
  expect(held().send({ type: 'resume' }).state).toBe('working');
});

test.for([
  ['authentication', 'stop'],
  ['over_budget', 'finish'],
])('%s is for the run to settle', ([ending, remedy]) => {
  const stage = working().send(ended(1, ending));
  expect(stage.commands.at(-1)).toMatchObject({ type: 'stage.troubled', stage: 's', trouble: { remedy } });
  expect(stage.send({ type: 'resume' }).commands).toMatchObject([{ request: { conversation: 'talk' } }]);
});

test('pausing and abandoning revoke the Session, whose tokens still count', () => {
  const stage = working().send({ type: 'pause' });
  expect(stage.commands).toMatchObject([{ type: 'revoke' }]);
  expect(stage.send(ended(1, 'revoked')).data.tokens).toBe(10);
  expect(working().send({ type: 'abandon' }).commands).toMatchObject([{ type: 'revoke' }]);
});

test('a stage that is taken up again has the allowance of the new command', () => {
  const allowance = { repairs: 1, recoveries: 1, activeMs: 5e6 };
  const stage = working().send({ type: 'pause' }).send({ type: 'resume', allowance });
  expect(stage.commands).toMatchObject([{ budgetMs: 5e6 }]);
});

test('every transition has been taken', () => {
  expect(untakenTransitions(stageActor)).toEqual([]);
});
