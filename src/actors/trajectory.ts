import { defineActor } from '../bus/definition.ts';
import type { EpisodeInput } from '../machines/episode.ts';
import { TrajectoryEvent, trajectory } from '../machines/trajectory.ts';
import { episodeOf, supervisorOf } from './addresses.ts';

export const trajectoryActor = defineActor({
  kind: 'trajectory',
  version: 2,
  machine: trajectory,
  events: TrajectoryEvent,
  effects: {
    startEpisode: ({ episode, assignment }, self) => {
      const input: EpisodeInput = { id: episode, trajectory: self, assignment };
      return [{ do: 'spawn', to: episodeOf(self.run, episode), input }];
    },
    pauseEpisode: ({ episode }, { run }) => [{ do: 'send', to: episodeOf(run, episode), event: { type: 'pause' } }],
    resumeEpisode: ({ episode }, { run }) => [{ do: 'send', to: episodeOf(run, episode), event: { type: 'resume' } }],
    arrive: (arrival, { run }) => [
      { do: 'send', to: supervisorOf(run), event: { type: 'trajectory.arrived', ...arrival } },
    ],
    reportTrouble: ({ trouble }, { run }) => [
      { do: 'send', to: supervisorOf(run), event: { type: 'trouble', trouble } },
    ],
  },
  view: ({ epoch, assignment }) => ({ epoch, incumbent: assignment?.incumbent.kernel ?? null }),
});
