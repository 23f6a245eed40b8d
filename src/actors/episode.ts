import { defineActor } from '../bus/definition.ts';
import { EpisodeEvent, episode } from '../machines/episode.ts';
import type { SessionInput } from '../machines/session.ts';
import { sessionOf } from './addresses.ts';
import { cancelJob, startJob } from './gateway-job.ts';

export const episodeActor = defineActor({
  kind: 'episode',
  version: 2,
  machine: episode,
  events: EpisodeEvent,
  effects: {
    startSession: ({ request, budgetMs }, self) => {
      const input: SessionInput = { parent: self, number: request.session, budgetMs, request };
      return [{ do: 'spawn', to: sessionOf(self, request.session), input }];
    },
    revokeSession: ({ session }, self) => [{ do: 'send', to: sessionOf(self, session), event: { type: 'revoke' } }],
    startJob,
    cancelJobs: ({ jobs }, self) => jobs.map((job) => cancelJob(job, self)),
    reportTrouble: ({ trajectory, trouble }) => [
      { do: 'send', to: trajectory, event: { type: 'episode.troubled', trouble } },
    ],
    reportOutcome: ({ trajectory, outcome }) => [
      { do: 'send', to: trajectory, event: { type: 'episode.archived', outcome } },
    ],
  },
  view: ({ session, turns, sealed, outcome }) => ({
    session,
    ...turns.usage,
    purpose: turns.purpose,
    output_limit_endings: turns.cutOff,
    sealed,
    outcome,
  }),
});
