import { expect, test } from 'vitest';
import { supervisorActor } from '../../src/actors/supervisor.ts';
import { fullEvaluation } from '../../src/kernel/task.ts';
import { Chart, untakenTransitions } from '../support/chart.ts';
import {
  deviceDown,
  faster,
  kernelId,
  outcome,
  problemBroken,
  timed,
  undecided,
  version,
  wrong,
} from '../support/findings.ts';

const [REFERENCE, START] = [kernelId('a'), kernelId('b')];
const LIMITS = { maxEpisodes: 2, maxStall: 0, targetUtilPct: 90 };

class Campaign extends Chart {
  constructor(plan = {}, limits = {}) {
    const allowance = { repairs: 2, recoveries: 2, activeMs: 1, invocationMs: 1 };
    super(supervisorActor, 'main', {
      plan: { run: 'run', reference: REFERENCE, startingKernel: null, trajectories: 1, allowance, ...plan },
      limits: { ...LIMITS, ...limits },
    });
  }

  get latest() {
    return this.commands.at(-1);
  }

  finds(finding: object) {
    return this.send({ type: 'job.done', job: this.latest.to.replace('job ', ''), finding });
  }

  publication(type = 'work.done') {
    return this.send({ type, attempt: this.latest.attempt, result: null, reason: 'disk full' });
  }

  arrives(promoted: object | null = null, { trajectory = 1 } = {}) {
    const { epoch } = this.data;
    return this.send({
      type: 'trajectory.arrived',
      epoch,
      outcome: outcome(`${trajectory}-${epoch}`, promoted),
    });
  }

  control(command: string) {
    return this.send({ type: `control.${command}`, sender: 'ops' });
  }

  launch(limits = {}, spent = null) {
    return this.send({ type: 'launch', limits: { ...LIMITS, ...limits }, spent });
  }

  troubled(remedy: string, retryAfterMs?: number) {
    return this.send({ type: 'trouble', trouble: { reason: 'no model', remedy, retryAfterMs } });
  }

  spends() {
    return this.send({ type: 'budget.spent', limit: '--deadline' });
  }
}

const searching = (plan = {}, limits = {}) => new Campaign(plan, limits).finds(timed).publication();

test('a campaign measures the reference, publishes each winner, and confirms the best afresh', () => {
  const campaign = new Campaign();
  expect(campaign.latest).toMatchObject({ do: 'spawn', task: fullEvaluation(REFERENCE) });
  expect(campaign.finds(timed).latest).toMatchObject({ queue: 'publish', payload: { number: 0, kernel: REFERENCE } });
  expect(campaign.publication().latest).toMatchObject({
    to: 'trajectory 1',
    epoch: 1,
    assignment: { version: 1, start: REFERENCE },
  });

  campaign.arrives(version(1, 'c'));
  expect([campaign.state, campaign.data.promotions]).toEqual(['publishing', 0]);
  expect(campaign.publication().latest).toMatchObject({
    epoch: 2,
    assignment: { start: kernelId('c'), history: ['promoted: tried'] },
  });
  expect(campaign.arrives().latest).toMatchObject({ task: fullEvaluation(kernelId('c'), REFERENCE) });
  expect(campaign.finds(faster(1.9)).data).toMatchObject({
    episodes: 2,
    promotions: 1,
    overReference: { speedup: 1.9 },
    ending: { status: 'completed', reason: 'reached --max-iters 2' },
  });
});

test('a faster starting kernel becomes v1, and the gain over it is measured at the end', () => {
  const campaign = searching({ startingKernel: START }, { maxEpisodes: 1 });
  expect(campaign.latest).toMatchObject({ task: fullEvaluation(START, REFERENCE) });
  expect(campaign.finds(faster(3)).publication().latest).toMatchObject({
    assignment: { version: 2, incumbent: { number: 1 } },
  });
  campaign.arrives(version(2, 'c')).publication().finds(faster(6));
  expect(campaign.latest).toMatchObject({ task: fullEvaluation(kernelId('c'), START) });
  expect(campaign.finds(faster(2)).data).toMatchObject({
    promotions: 2,
    overReference: { speedup: 6 },
    overStart: { speedup: 2 },
  });
});

test('a starting kernel that is not faster is not promoted, but drafts begin with it', () => {
  const campaign = searching({ startingKernel: START }).finds(undecided);
  expect(campaign.latest).toMatchObject({ assignment: { start: START, incumbent: { kernel: REFERENCE } } });
});

test.each([
  ['the reference', () => new Campaign()],
  ['the starting kernel', () => searching({ startingKernel: START })],
  ['v1, measured again', () => searching({}, { maxEpisodes: 1 }).arrives(version(1, 'c')).publication()],
])('a campaign fails for good if %s is wrong', (name, reach) => {
  const campaign = reach().finds(wrong).launch({ maxEpisodes: 9 });
  expect(campaign.data).toMatchObject({
    overReference: null,
    ending: { status: 'failed', reason: expect.stringContaining(name) },
  });
});

test('--max-stall counts Episodes in a row', () => {
  const stalling = searching({}, { maxEpisodes: 9, maxStall: 2 })
    .arrives()
    .arrives(version(2, 'c'))
    .publication()
    .arrives();
  expect(stalling.state).toBe('epochRunning');
  expect(stalling.arrives().finds(faster()).data.ending).toMatchObject({ reason: 'reached --max-stall 2' });
});

test('a spent budget lets the open Episode end by itself, and starts no other', () => {
  const campaign = searching().spends();
  expect(campaign.arrives(version(1, 'c')).publication().troubled('finish').state).toBe('confirming');
  expect(searching().spends().arrives().data).toMatchObject({ episodes: 1, ending: { reason: 'reached --deadline' } });
});

test('an Episode that the budget stopped goes on once the budget is raised, and not before', () => {
  const campaign = searching().spends().troubled('finish');
  expect(campaign.data).toMatchObject({ episodes: 0, isEpochOpen: true, ending: { status: 'completed' } });
  expect(campaign.launch({ maxEpisodes: 9 }, '--deadline').state).toBe('finished');
  expect(campaign.launch().latest).toMatchObject({ type: 'epoch.run', epoch: 1 });
  // News of the old limit that was still in the mail.
  expect(campaign.troubled('finish').latest).toMatchObject({ type: 'epoch.run', epoch: 1 });
});

test('a quota or login holds the campaign until it is renewed, an operator says so, or the deadline comes', () => {
  const held = (retryAfterMs?: number) => searching().troubled('pause', retryAfterMs);
  expect([held().state, held().data.outage]).toEqual(['held', 'no model']);
  expect([held().wait(899_999).state, held().wait(900_000).state]).toEqual(['held', 'epochRunning']);
  expect([held(5e6).wait(5e6 - 1).state, held(5e6).wait(5e6).state]).toEqual(['held', 'epochRunning']);
  expect(held(0).wait(4999).state).toBe('held');
  expect(held().control('resume').latest).toMatchObject({ type: 'epoch.run', epoch: 1 });
  expect(held().spends().data).toMatchObject({ episodes: 0, outage: null, ending: { reason: 'reached --deadline' } });
  expect(searching().troubled('retry', 90_000).wait(89_999).state).toBe('outage');
});

test('a deadline does not wait for the end of a rate limit', () => {
  const campaign = searching().troubled('retry', 5e6).spends();
  expect(campaign.troubled('finish').data.ending).toMatchObject({ reason: 'reached --deadline' });
});

test('--target-util stops a campaign after a promotion that reaches it, until it is raised or turned off', () => {
  const promoting = (utilisationPct: number | null) =>
    searching()
      .arrives({ ...version(1, 'c'), utilisationPct })
      .publication();
  const fastReference = new Campaign().finds({ ...timed, utilisationPct: 99 }).publication();
  expect([fastReference, promoting(89.9), promoting(null)].map(({ state }) => state)).toEqual(
    Array(3).fill('epochRunning'),
  );
  const reached = () => promoting(90).finds(faster());
  expect(reached().launch().data.ending).toEqual({ status: 'completed', reason: 'reached --target-util 90' });
  for (const targetUtilPct of [0, 95]) expect(reached().launch({ targetUtilPct }).state).toBe('epochRunning');
});

test('nothing is published before every Trajectory is at the barrier, and none counts twice', () => {
  const campaign = searching({ trajectories: 2 })
    .arrives(version(1, 'c', 60))
    .arrives(version(1, 'c', 60));
  expect([campaign.state, campaign.commands]).toEqual(['barrier', []]);
  campaign.arrives(version(1, 'd', 40), { trajectory: 2 });
  expect([campaign.data.episodes, campaign.latest.payload.kernel]).toEqual([2, kernelId('d')]);
});

test('pausing stops the Trajectories, and resuming asks for the same Epoch', () => {
  const campaign = searching().control('pause');
  expect([campaign.state, campaign.commands]).toMatchObject(['paused', [{ to: 'trajectory 1', type: 'pause' }]]);
  expect(campaign.arrives().launch().state).toBe('paused');
  expect(campaign.control('resume').latest).toMatchObject({ type: 'epoch.run', epoch: 1 });
  expect(campaign.arrives().data.episodes).toBe(1);
});

test('a job that was abandoned by a pause is not believed', () => {
  const campaign = new Campaign();
  const job = campaign.latest.to.replace('job ', '');
  expect(campaign.control('pause').commands).toMatchObject([{ to: `job ${job}`, type: 'cancel' }]);
  expect(campaign.control('resume').send({ type: 'job.done', job, finding: timed }).state).toBe('bootstrap');
});

test('a publication that is lost or fails is made again, and counts once', () => {
  const campaign = searching().arrives(version(1, 'c')).publication('work.lost').publication('work.failed');
  expect([campaign.state, campaign.data.outage]).toEqual(['outage', 'disk full']);
  expect(campaign.wait(5000).latest).toMatchObject({ queue: 'publish', payload: { number: 1 } });
  expect(campaign.publication().data).toMatchObject({ promotions: 1, outage: null });
});

test('an outage backs off, and an operator can cut it short or hold it', () => {
  const campaign = new Campaign().finds(deviceDown).wait(5000).finds(deviceDown);
  expect(campaign.wait(9999).state).toBe('outage');
  expect(campaign.control('resume').finds(deviceDown).launch().state).toBe('bootstrap');
  expect(campaign.finds(deviceDown).control('pause').wait(1e9).state).toBe('paused');
});

test('a campaign that was cancelled or refused goes on when its command is run again', () => {
  const cancelled = searching().control('cancel');
  expect(cancelled.commands).toMatchObject([{ to: 'trajectory 1', type: 'pause' }]);
  expect(cancelled.data.ending).toEqual({ status: 'cancelled', reason: 'cancelled by ops' });
  expect(cancelled.launch().latest).toMatchObject({ type: 'epoch.run', epoch: 1 });

  const refused = new Campaign().finds(problemBroken);
  expect(refused.data.ending).toEqual({ status: 'refused', reason: 'the reference fails' });
  expect([refused.launch().state, refused.data.ending]).toEqual(['bootstrap', null]);
});

test('a completed campaign stays so, unless a limit is raised', () => {
  const campaign = searching().arrives().arrives();
  expect(campaign.control('cancel').launch().data.ending).toMatchObject({ status: 'completed' });
  expect(campaign.launch({ maxEpisodes: 3 }).latest).toMatchObject({ type: 'epoch.run', epoch: 3 });
});

test('a limit raised during the confirmation takes effect', () => {
  const campaign = searching({}, { maxEpisodes: 1 }).arrives(version(1, 'c')).publication();
  const job = campaign.latest.to.replace('job ', '');
  expect(campaign.launch().send({ type: 'job.done', job, finding: faster() }).state).toBe('epochRunning');
});

test('the tests above take every transition', () => {
  expect(untakenTransitions(supervisorActor)).toEqual([]);
});
