// One line of search. In each Epoch it adopts the campaign's best kernel, runs an Episode and waits for the others.
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { Assignment, EpisodeOutcome } from './episode-outcome.ts';
import { Trouble } from './trouble.ts';

export const TrajectoryEvent = z.discriminatedUnion('type', [
  /** Comes again after every pause, and then means "go on". */
  z.object({ type: z.literal('epoch.run'), epoch: z.int(), assignment: Assignment }),
  z.object({ type: z.literal('pause') }),
  z.object({ type: z.literal('episode.archived'), outcome: EpisodeOutcome }),
  z.object({ type: z.literal('episode.troubled'), trouble: Trouble }),
]);

export type TrajectoryInput = { id: string };
export type TrajectoryContext = TrajectoryInput & {
  epoch: number;
  assignment: Assignment | null;
  outcome: EpisodeOutcome | null;
};

const episodeId = ({ id, epoch }: TrajectoryContext): string => `${id}-${epoch}`;

const arrive = {
  type: 'arrive',
  params: ({ context: { epoch, outcome } }: { context: TrajectoryContext }) => ({
    epoch,
    outcome: outcome as EpisodeOutcome,
  }),
} as const;

export const trajectory = setup({
  types: {} as { input: TrajectoryInput; context: TrajectoryContext; events: z.infer<typeof TrajectoryEvent> },
  actions: {
    startEpisode: (_, _params: { episode: string; assignment: Assignment }) => {},
    pauseEpisode: (_, _params: { episode: string }) => {},
    resumeEpisode: (_, _params: { episode: string }) => {},
    arrive: (_, _params: { epoch: number; outcome: EpisodeOutcome }) => {},
    reportTrouble: (_, _params: { trouble: Trouble }) => {},
    adopt: assign(({ event }) =>
      event.type === 'epoch.run' ? { epoch: event.epoch, assignment: event.assignment, outcome: null } : {},
    ),
  },
  guards: {
    isNewEpoch: ({ context, event }) => event.type === 'epoch.run' && event.epoch > context.epoch,
    isThisEpoch: ({ context, event }) => event.type === 'epoch.run' && event.epoch === context.epoch,
  },
}).createMachine({
  id: 'trajectory',
  context: ({ input }) => ({ ...input, epoch: 0, assignment: null, outcome: null }),
  initial: 'idle',
  states: {
    idle: { on: { 'epoch.run': 'adopting' } },
    adopting: { entry: 'adopt', always: 'episodeRunning' },
    episodeRunning: {
      entry: {
        type: 'startEpisode',
        params: ({ context }) => ({ episode: episodeId(context), assignment: context.assignment as Assignment }),
      },
      on: {
        pause: {
          actions: { type: 'pauseEpisode', params: ({ context }) => ({ episode: episodeId(context) }) },
        },
        'epoch.run': {
          guard: 'isThisEpoch',
          actions: { type: 'resumeEpisode', params: ({ context }) => ({ episode: episodeId(context) }) },
        },
        'episode.troubled': { actions: { type: 'reportTrouble', params: ({ event: { trouble } }) => ({ trouble }) } },
        'episode.archived': {
          guard: ({ context, event }) => event.outcome.episode === episodeId(context),
          target: 'atBarrier',
          actions: assign({ outcome: ({ event }) => event.outcome }),
        },
      },
    },
    atBarrier: {
      entry: arrive,
      on: {
        'epoch.run': [
          { guard: 'isNewEpoch', target: 'adopting' },
          // A paused Supervisor does not listen, so it is told again.
          { guard: 'isThisEpoch', actions: arrive },
        ],
      },
    },
  },
});
