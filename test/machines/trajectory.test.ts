import { expect, test } from 'vitest';
import { trajectoryActor } from '../../src/actors/trajectory.ts';
import { Chart, untakenTransitions } from '../support/chart.ts';
import { assignment, outcome, version } from '../support/findings.ts';

const run = (epoch: number, given = assignment) => ({ type: 'epoch.run', epoch, assignment: given });
const running = () => new Chart(trajectoryActor, '1', { id: '1' }).send(run(1));

test('it runs an Episode, waits at the barrier, and adopts the winner', () => {
  const trajectory = running();
  expect(trajectory.commands).toMatchObject([{ do: 'spawn', to: 'episode 1-1', assignment }]);
  trajectory.send({ type: 'episode.archived', outcome: outcome('1-1') });
  expect(trajectory.state).toBe('atBarrier');
  expect(trajectory.commands).toMatchObject([{ to: 'supervisor main', type: 'trajectory.arrived', epoch: 1 }]);
  const incumbent = version(1, 'b');
  trajectory.send(run(2, { ...assignment, incumbent }));
  expect(trajectory.commands).toMatchObject([{ do: 'spawn', to: 'episode 1-2', assignment: { incumbent } }]);
});

test('being told of the same Epoch again never starts a second Episode', () => {
  const trajectory = running();
  expect(trajectory.send({ type: 'pause' }).commands).toEqual([{ do: 'send', to: 'episode 1-1', type: 'pause' }]);
  expect(trajectory.send(run(1)).commands).toEqual([{ do: 'send', to: 'episode 1-1', type: 'resume' }]);
  trajectory.send({ type: 'episode.archived', outcome: outcome('1-1') });
  expect(trajectory.send(run(1)).commands).toMatchObject([{ type: 'trajectory.arrived', outcome: outcome('1-1') }]);
});

test('trouble is passed up, and news of another Episode is ignored', () => {
  const trouble = { reason: 'no model', remedy: 'retry' };
  expect(running().send({ type: 'episode.troubled', trouble }).commands).toMatchObject([
    { to: 'supervisor main', trouble },
  ]);
  expect(running().send({ type: 'episode.archived', outcome: outcome('1-0') }).state).toBe('episodeRunning');
});

test('the tests above take every transition', () => {
  expect(untakenTransitions(trajectoryActor)).toEqual([]);
});
