import { expect, test, vi } from 'vitest';
import { gpuCheck, rigOn } from '../../src/cli/gpu-check.ts';
import { attempt, STEPS } from '../../src/cli/gpu-check-steps.ts';
import { InputError } from '../../src/system/errors.ts';
import { startJudging } from '../support/judging.ts';

const { signal } = new AbortController();
const { device } = startJudging();
const stepNamed = (name: string) => STEPS.find((step) => step.name.includes(name));

test('with no GPU it refuses, and says why', async () => {
  vi.stubEnv('CUDA_VISIBLE_DEVICES', '');
  const error = await gpuCheck({}, signal).catch((thrown) => thrown);
  vi.unstubAllEnvs();
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain('there is no GPU to check');
});

test.each([
  ['a wrong kernel', 'passed', 'is wrong in'],
  ['a remembered answer', 'passed', 'is wrong in'],
  ['a crash', 'failed', 'refused for another reason'],
  ['the CUDA example is correct', 'failed', 'needs an NVIDIA GPU'],
  ['racecheck', 'not established', 'needs an NVIDIA GPU'],
])('on a CPU, the step "%s" is %s', async (name, status, detail) => {
  const outcome = await attempt(stepNamed(name), await rigOn(device, signal), true);
  expect(outcome).toMatchObject({ status, detail: expect.stringContaining(detail) });
});

test('a referee that called everything faster would fail the steps that cheat', async () => {
  const fooled = async () => ({ correct: true, latency_us_geomean: 5, comparison: { verdict: 'faster', speedup: 9 } });
  const rig = { evaluate: fooled, evaluateTwin: fooled };
  for (const name of ['a wrong kernel', 'side stream', 'false events', 'an identical kernel'])
    expect(await attempt(stepNamed(name), rig, true)).toMatchObject({ status: 'failed' });
});
