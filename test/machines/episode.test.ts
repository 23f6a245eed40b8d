import { expect, test } from 'vitest';
import { episodeActor } from '../../src/actors/episode.ts';
import { fullEvaluation } from '../../src/kernel/task.ts';
import { Chart, untakenTransitions } from '../support/chart.ts';
import {
  assignment,
  deviceDown,
  faster,
  kernelId,
  problemBroken,
  RECORD,
  undecided,
  wrong,
} from '../support/findings.ts';

const candidate = {
  report: { status: 'candidate_ready', summary: 'fused', gateway_record_ids: [RECORD] },
  kernel: kernelId('b'),
};
const started = (session: number) => ({ type: 'session.started', session, conversation: 'talk' });
const sealed = (report: object = candidate, session = 1) => ({ type: 'report.sealed', session, sealed: report });
const ended = (session: number, ending = 'finished', usage = {}) => ({
  type: 'session.ended',
  session,
  ending,
  detail: 'last words',
  usage: { tokens: 10, activeMs: 1, ...usage },
});

function exploring(allowance = {}) {
  const input = {
    id: '1-1',
    trajectory: { run: 'run', kind: 'trajectory', id: '1' },
    assignment: { ...assignment, allowance: { ...assignment.allowance, ...allowance } },
  };
  return new Chart(episodeActor, '1-1', input).send(started(1));
}

const verifying = () => exploring().send(sealed()).send(ended(1));
const jobOf = (episode: Chart) => episode.commands.at(-1).to.replace('job ', '');
const verdict = (episode: Chart, finding: object) => episode.send({ type: 'job.done', job: jobOf(episode), finding });

test('a reported candidate is compared with the incumbent once its Agent has gone, and promoted if faster', () => {
  const episode = exploring().send(sealed());
  expect([episode.state, episode.commands]).toEqual(['reported', []]);
  expect(episode.send(ended(1)).commands.at(-1)).toMatchObject({
    do: 'spawn',
    task: fullEvaluation(kernelId('b'), kernelId('a')),
  });
  expect(verdict(episode, faster()).commands).toMatchObject([
    {
      to: 'trajectory 1',
      outcome: { result: 'promoted', tokens: 10, version: { number: 1, kernel: kernelId('b'), record: RECORD } },
    },
  ]);
});

test.each([undecided, wrong, { outcome: 'inspected', ok: true, reason: '' }, { ...faster(0.5), verdict: 'slower' }])(
  'no promotion comes of %j',
  (finding) => {
    expect(verdict(verifying(), finding).data.outcome).toMatchObject({ result: 'rejected', version: null });
  },
);

test("an Agent's own comparison is never taken for the verification", () => {
  expect(verifying().send({ type: 'job.done', job: RECORD, finding: faster() }).state).toBe('verifying');
});

test.each([
  [deviceDown, false],
  [problemBroken, true],
])('a comparison with no verdict is neither a win nor a loss: %j', (finding, fatal) => {
  const episode = verdict(verifying(), finding);
  expect([episode.state, episode.commands]).toMatchObject(['paused', [{ trouble: { fatal } }]]);
  expect(verdict(episode.send({ type: 'resume' }), faster()).data.outcome).toMatchObject({ result: 'promoted' });
});

test('pausing a verification cancels its job, and resuming starts another', () => {
  const episode = verifying();
  const first = jobOf(episode);
  expect(episode.send({ type: 'pause' }).commands).toEqual([{ do: 'send', to: `job ${first}`, type: 'cancel' }]);
  expect(jobOf(episode.send({ type: 'resume' }))).not.toBe(first);
});

test.each([
  [{ status: 'pivot', summary: 'lost' }, ''],
  [{ status: 'blocked', summary: 'stuck', blocker: 'no compiler' }, 'no compiler'],
])('the first report stands: %j', (report, reason) => {
  const episode = exploring()
    .send(sealed({ report, kernel: null }))
    .send(sealed())
    .send(ended(1));
  expect(episode.data.outcome).toMatchObject({ result: report.status, summary: report.summary, reason });
});

test('an Agent that stays after its report is revoked, and the report still counts', () => {
  const episode = exploring().send(sealed()).wait(60_000);
  expect(episode.commands).toEqual([{ do: 'send', to: 'session 1-1-1', type: 'revoke' }]);
  expect(episode.send(ended(1, 'revoked')).state).toBe('verifying');
  expect(exploring().send(sealed()).send(ended(1, 'unavailable')).state).toBe('verifying');
});

test('an Agent that files no report is asked again in the same conversation, a limited number of times', () => {
  const episode = exploring().send(ended(1, 'finished', { activeMs: 5000 }));
  expect(episode.commands.at(-1)).toMatchObject({
    to: 'session 1-1-2',
    budgetMs: 5000,
    request: { purpose: 'repair', conversation: 'talk' },
  });
  expect(episode.send(started(2)).state).toBe('repairingReport');
  expect(episode.send(ended(2)).data.outcome).toMatchObject({ result: 'unreported', tokens: 20, reason: 'last words' });
});

test('after a crash the conversation starts anew', () => {
  expect(exploring().send(ended(1, 'crashed')).commands.at(-1)).toMatchObject({ request: { conversation: null } });
});

test('a lost Session costs no repair, but no Session starts once time or tokens are spent', () => {
  const episode = exploring({ repairs: 0 }).send(ended(1, 'lost'));
  expect(episode.commands.at(-1)).toMatchObject({ request: { purpose: 'continue', conversation: 'talk' } });
  expect(exploring().send(ended(1, 'timed_out', { activeMs: 10_000 })).state).toBe('archived');
  expect(exploring({ tokens: 10 }).send(ended(1, 'lost')).state).toBe('archived');
});

test('a new budget holds within the open Episode, whether raised or lowered', () => {
  const budget = (tokens: number | null) => ({ type: 'budget', tokens });
  expect(exploring({ tokens: 10 }).send(budget(null)).send(ended(1, 'lost')).state).toBe('drafting');
  expect(exploring().send(budget(10)).send(ended(1, 'lost')).state).toBe('archived');
  expect(exploring().send(ended(1, 'lost')).send(budget(10)).commands).toMatchObject([
    { to: 'session 1-1-2', type: 'revoke' },
    { type: 'episode.archived' },
  ]);
});

test.each([
  ['unavailable', false],
  ['refused', true],
])('an Agent that is %s does not use up the Episode', (ending, fatal) => {
  const episode = exploring({ repairs: 0 }).send(ended(1, ending));
  expect(episode.commands.at(-1)).toMatchObject({ type: 'episode.troubled', trouble: { fatal } });
  expect(episode.send({ type: 'resume' }).state).toBe('drafting');
});

test("a Session's jobs go with it, and it can ask for nothing afterwards", () => {
  const [finished, open] = [RECORD, RECORD.replaceAll('0', '1')];
  const request = (job: string) => ({ type: 'job.requested', session: 1, job, task: fullEvaluation(kernelId('b')) });
  const episode = exploring().send(request(finished));
  expect(episode.commands).toMatchObject([{ do: 'spawn', to: `job ${finished}` }]);
  episode.send({ type: 'job.done', job: finished, finding: wrong }).send(request(open)).send({ type: 'pause' });
  expect(episode.commands).toMatchObject([
    { to: 'session 1-1-1', type: 'revoke' },
    { to: `job ${open}`, type: 'cancel' },
  ]);

  episode.send({ type: 'resume' }).send(ended(1, 'revoked'));
  expect([episode.state, episode.data.tokens]).toEqual(['drafting', 10]);
  expect(episode.send(request(finished)).commands).toEqual([]);
  expect(episode.send(sealed()).data.sealed).toBeNull();
});

test('the tests above take every transition', () => {
  expect(untakenTransitions(episodeActor)).toEqual([]);
});
