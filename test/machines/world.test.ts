import { expect, test } from 'vitest';
import { world } from '../../src/machines/harness/world.ts';
import { Chart, local, untakenTransitions } from '../support/chart.ts';

const definition = local(world, ['open', 'verify', 'discard']);
const failed = { type: 'failed', failure: { code: 'runtime_tools_broken' } };

function effectsOf(...events: (string | object)[]) {
  const chart = new Chart(definition, '1', null);
  const effects = [...chart.commands];
  for (const event of events) effects.push(...chart.send(typeof event === 'string' ? { type: event } : event).commands);
  return [effects.map((effect) => effect.do).join(' '), chart.state];
}

test('a world is verified once, however often it is leased, and cannot be leased before', () => {
  expect(effectsOf('opened', 'verified', 'lease', 'release', 'lease')).toEqual(['open verify', 'leased']);
  expect(effectsOf('opened', 'lease')).toEqual(['open verify', 'verifying']);
});

test('its replacement is verified too', () => {
  expect(effectsOf('opened', 'verified', 'lease', 'spoilt', 'discarded', 'opened')).toEqual([
    'open verify discard open verify',
    'verifying',
  ]);
});

test('a place is given up after two failures in a row, and only then', () => {
  expect(effectsOf(failed, 'discarded', 'opened', failed, 'discarded')[1]).toBe('unusable');
  const recovered = [failed, 'discarded', 'opened', 'verified', 'lease', 'spoilt', 'discarded'];
  expect(effectsOf(...recovered, failed, 'discarded')[1]).toBe('reconciling');
});

test('the tests above take every transition', () => {
  expect(untakenTransitions(definition)).toEqual([]);
});
