import { expect, test } from 'vitest';
import { call } from '../../src/machines/harness/call.ts';
import { Chart, local, untakenTransitions } from '../support/chart.ts';

const definition = local(call, ['attempt']);
const PASSED = { failure: null, transcript: ['hello'] };
const failing = (owner: string, code: string, transcript = ['hello']) => ({ failure: { owner, code }, transcript });
const [WRONG, UNRECORDED, NO_WORLD] = [
  failing('agent', 'sub_goal_failed'),
  failing('model', 'not_recorded'),
  failing('environment', 'no_start', []),
];

/** The models that it tries, given these results and then passes; and how many trials it keeps. */
function tried(input: object, ...results: object[]) {
  const chart = new Chart(definition, '1', { trials: 1, replays: false, fresh: 'live', ...input });
  const models = [];
  while (chart.state === 'trying') {
    const [{ model }] = chart.commands;
    chart.send({ type: 'tried', trial: { model, ...(results[models.push(model) - 1] ?? PASSED) } });
  }
  return [models.join(' '), chart.data.done.length];
}

test("neither the agent's failure nor a crashed tool is tried again", () => {
  for (const result of [WRONG, failing('environment', 'tool_crashed')]) expect(tried({}, result)).toEqual(['live', 1]);
});

test('a world that failed before the first word is tried again, once', () => {
  expect(tried({}, NO_WORLD, NO_WORLD)).toEqual(['live live', 1]);
});

test('only a live model gives further trials', () => {
  expect(tried({ trials: 3 }, WRONG)).toEqual(['live live live', 3]);
  expect([tried({ trials: 3, fresh: 'script' }), tried({ trials: 3, replays: true })]).toEqual([
    ['script', 1],
    ['replay', 1],
  ]);
});

test('only a request that was not recorded goes live, and only if that is allowed', () => {
  expect(tried({ replays: true, trials: 2 }, UNRECORDED)).toEqual(['replay live live', 2]);
  expect([tried({ replays: true }, WRONG), tried({ replays: true, fresh: null }, UNRECORDED)]).toEqual(
    Array(2).fill(['replay', 1]),
  );
});

test('the tests above take every transition', () => {
  expect(untakenTransitions(definition)).toEqual([]);
});
