import { defineActor } from '../../bus/definition.ts';
import { harnessRun, RunEvent } from '../../machines/harness/run.ts';
import { viewOf } from '../../machines/harness/run-state.ts';
import type { StageInput } from '../../machines/harness/stage.ts';
import { stageOf } from '../addresses.ts';

export const CHORE_QUEUE = 'chore';

export const harnessRunActor = defineActor({
  kind: 'harness',
  version: 1,
  machine: harnessRun,
  events: RunEvent,
  effects: {
    startChore: ({ attempt, chore }) => [{ do: 'enqueue', queue: CHORE_QUEUE, attempt, payload: chore }],
    withdrawChore: ({ attempt }) => [{ do: 'withdraw', queue: CHORE_QUEUE, attempt }],
    startStage: ({ stage, ...input }, self) => [
      { do: 'spawn', to: stageOf(self.run, stage), input: { ...input, parent: self } satisfies StageInput },
    ],
    tellStages: ({ stages, ...event }, { run }) => stages.map((id) => ({ do: 'send', to: stageOf(run, id), event })),
  },
  view: viewOf,
});
