import { expect, test } from 'vitest';
import { harnessRunActor } from '../../src/actors/harness/run.ts';
import { Chart, untakenTransitions } from '../support/chart.ts';

const GOAL = {
  launch: 'a',
  command: 'auto',
  count: 10,
  writers: 2,
  topUps: 2,
  allowance: { repairs: 0, recoveries: 0, activeMs: 1 },
};
const DONE = { is: 'done' };
const wanted = (basis = 'one') => ({ is: 'wanted', basis });
const suite = (proved: number[], more = {}) => ({
  is: 'suite',
  basis: 'one',
  useCases: proved.map((count, index) => ({ name: 'ABC'[index], proved: count })),
  proved: proved.reduce((sum, count) => sum + count),
  broken: [],
  gaps: null,
  ...more,
});

class Run extends Chart {
  attempt = 0;
  chore = null;
  open = [];

  constructor(goal = {}) {
    super(harnessRunActor, 'main', { ...GOAL, ...goal });
    this.launch(goal);
  }

  send(event) {
    super.send(event);
    for (const command of this.commands) {
      if (command.do === 'enqueue') [this.attempt, this.chore] = [command.attempt, command.payload];
      if (command.do === 'spawn') this.open.push({ ...command, id: command.to.split(' ')[1] });
    }
    return this;
  }

  launch(goal = {}) {
    return this.send({ type: 'launch', goal: { ...GOAL, ...goal } });
  }

  finds(...results) {
    for (const result of results) this.send({ type: 'work.done', attempt: this.attempt, result });
    return this;
  }

  ends(isComplete = true) {
    return this.send({ type: 'stage.ended', stage: this.open.shift().id, isComplete, lastWords: 'bye' });
  }

  /** Lets all the writers end, and returns their slices. */
  written() {
    const slices = [];
    for (; this.open.length; this.ends()) slices.push(this.open[0].brief.slice);
    return slices.map(({ useCase, angles, broken }) => [useCase, angles.length || broken]);
  }

  troubles(stage: string, remedy: string) {
    return this.send({ type: 'stage.troubled', stage, trouble: { reason: remedy, remedy } });
  }

  get told() {
    return this.commands.filter((command) => command.do === 'send').map(({ type, to }) => `${type} ${to}`);
  }
}

const writing = (goal = {}) => new Run({ command: 'scenarios', ...goal }).finds(suite([0, 0, 0]));

test('auto goes through the stages, looking at the files after each', () => {
  const run = new Run().finds(wanted());
  expect(run.state).toBe('understanding');
  expect(run.ends().finds(DONE, wanted()).state).toBe('building');
  run.ends().finds(DONE, suite([0, 0, 0]));
  expect(run.open.map(({ id }) => id)).toEqual(['scenarios-3', 'scenarios-4']);
  expect(run.open[0].siblings).toEqual([expect.stringMatching(/^B: /), expect.stringMatching(/^C: /)]);
  expect(run.written()).toEqual([
    ['A', 3],
    ['B', 3],
    ['C', 2],
  ]);
  expect(run.finds(suite([3, 3, 2])).state).toBe('reviewing');
  run.ends().finds(suite([3, 3, 2], { gaps: [{ use_case: 'A', angle: 'twice', why: 'money' }] }));
  expect(run.open[0].brief.slice.angles).toEqual(['twice (money)']);
  expect(run.written()).toEqual([
    ['A', 1],
    ['C', 1],
  ]);
  expect(
    run
      .finds(suite([4, 3, 3]))
      .ends()
      .finds(suite([4, 3, 3], { gaps: [] })).state,
  ).toBe('sealing');
  expect(run.finds(DONE).chore).toEqual({ launch: 'a', do: 'grade' });
  run.finds({ is: 'graded', exitStatus: 1 });
  expect(run.data).toMatchObject({
    ending: { status: 'completed' },
    exit_status: 1,
    review: 'approved',
    scenarios: 10,
  });
});

test('what is done already calls no Agent', () => {
  const run = new Run().finds(DONE, DONE, suite([10], { gaps: [] }), DONE);
  expect([run.state, run.open]).toEqual(['grading', []]);
});

test('a stage that is asked for by name is redone, once', () => {
  const run = new Run({ command: 'build' });
  expect(run.chore).toMatchObject({ stage: 'build', isRedo: true });
  expect(run.finds(wanted()).ends().chore).toMatchObject({ stage: 'build', isRedo: false });
  expect(run.finds(DONE).data.ending).toMatchObject({ status: 'completed' });
});

test('a review that gives no verdict approves nothing, and the top-up goes on', () => {
  const run = writing();
  run.written();
  run
    .finds(suite([3, 3, 2]))
    .ends(false)
    .finds(suite([3, 3, 2]));
  expect(run.written()).toEqual([
    ['A', 1],
    ['C', 1],
  ]);
  run
    .finds(suite([4, 3, 3]))
    .ends(false)
    .finds(suite([4, 3, 3]), DONE);
  expect(run.data).toMatchObject({ ending: { status: 'completed' }, review: 'none' });
});

test('a suite that stays short is sealed but incomplete, and an empty one is neither reviewed nor sealed', () => {
  const [short, empty] = [writing({ topUps: 0 }), writing({ topUps: 1 })];
  expect(short.written()).toEqual([
    ['A', 4],
    ['B', 3],
    ['C', 3],
  ]);
  short
    .finds(suite([1, 0, 0]))
    .ends()
    .finds(suite([1, 0, 0], { gaps: [] }), DONE);
  expect(short.data.ending).toEqual({ status: 'incomplete', reason: '1 of the 10 scenarios have been written' });
  for (let round = 0; round < 2; round++) empty.written() && empty.finds(suite([0, 0, 0]));
  expect(empty.data).toMatchObject({ ending: { status: 'incomplete' }, round: 2 });
});

test('a scenario that no longer holds is mended, not replaced', () => {
  expect(new Run({ command: 'scenarios' }).finds(suite([9], { broken: ['edited'] })).written()).toEqual([
    ['', ['edited']],
  ]);
});

test('another command takes up the open stage if its basis stands, and else abandons it', () => {
  const building = () => new Run().finds(DONE, wanted()).launch();
  expect(building().told).toEqual(['pause stage build-1']);
  expect(building().finds(DONE, wanted()).told).toEqual(['resume stage build-1']);
  expect(building().finds(DONE, wanted('two')).told).toEqual(['abandon stage build-1']);
  expect(building().ends().finds(DONE, wanted()).open).toMatchObject([{ id: 'build-2' }]);
  const recounted = writing()
    .launch({ command: 'scenarios', count: 1 })
    .finds(suite([0, 0, 0]));
  expect(recounted.told).toEqual(['abandon stage scenarios-1', 'abandon stage scenarios-2']);
});

test('a stage that submits nothing ends the run', () => {
  expect(new Run().finds(wanted()).ends(false).data.ending).toMatchObject({
    status: 'incomplete',
    reason: expect.stringContaining('bye'),
  });
});

test.for(['refused', 'bad_input'])('%s ends the run, with no Agent', (is) => {
  const run = new Run().finds({ is, reason: 'why' });
  expect([run.data.ending, run.open]).toEqual([{ status: is, reason: 'why' }, []]);
});

test('writers that are running may finish before a trouble ends the run', () => {
  const run = writing().troubles('scenarios-1', 'finish');
  expect(run.state).toBe('writing');
  expect(run.troubles('scenarios-2', 'finish').data.ending).toMatchObject({ status: 'over_budget' });
  expect(writing().troubles('scenarios-1', 'finish').troubles('scenarios-2', 'stop').data.ending).toMatchObject({
    status: 'bad_input',
  });
});

test('the operator and the budget wake the stages, and cancelling pauses them', () => {
  const run = new Run().finds(wanted());
  expect(run.send({ type: 'control.resume', sender: 'ops' }).told).toEqual(['resume stage understand-1']);
  expect(run.send({ type: 'budget.spent', limit: '--deadline' }).told).toEqual(['resume stage understand-1']);
  expect(run.send({ type: 'control.cancel', sender: 'ops' }).told).toEqual(['pause stage understand-1']);
  const allowance = { ...GOAL.allowance, activeMs: 9 };
  expect(run.launch({ allowance }).finds(wanted()).told).toEqual(['resume stage understand-1']);
  expect(run.commands.at(-1)).toMatchObject({ allowance });
});

test('a chore that is lost is done again, and one that fails ends the run', () => {
  const run = new Run().send({ type: 'work.lost', attempt: 1 });
  expect(run.send({ type: 'work.done', attempt: 1, result: wanted() }).state).toBe('checking');
  expect(run.send({ type: 'work.failed', attempt: 2, reason: 'disk' }).data.ending).toEqual({
    status: 'error',
    reason: 'disk',
  });
});

test('every transition has been taken', () => {
  expect(untakenTransitions(harnessRunActor)).toEqual([]);
});
