import type { Address } from '../bus/address.ts';
import { type Command, defineActor } from '../bus/definition.ts';
import type { WorkHandler } from '../bus/worker.ts';
import type { Candidates } from '../kernel/candidates.ts';
import type { Version } from '../kernel/version.ts';
import { Standings } from '../machines/standings.ts';
import { SupervisorEvent, supervisor } from '../machines/supervisor.ts';
import type { TrajectoryInput } from '../machines/trajectory.ts';
import { trajectoryOf } from './addresses.ts';
import { cancelJob, startJob } from './gateway-job.ts';

export const PUBLISH_QUEUE = 'publish';

export const supervisorActor = defineActor({
  kind: 'supervisor',
  version: 2,
  machine: supervisor,
  events: SupervisorEvent,
  effects: {
    startJob,
    cancelJob: ({ job }, self) => [cancelJob(job, self)],
    publish: ({ attempt, version }) => [{ do: 'enqueue', queue: PUBLISH_QUEUE, attempt, payload: version }],
    withdrawPublication: ({ attempt }) => [{ do: 'withdraw', queue: PUBLISH_QUEUE, attempt }],
    runEpoch: ({ trajectories, epoch, assignment }, { run }) =>
      pool(run, trajectories).flatMap((to): Command[] => [
        { do: 'spawn', to, input: { id: to.id } satisfies TrajectoryInput },
        { do: 'send', to, event: { type: 'epoch.run', epoch, assignment } },
      ]),
    pauseTrajectories: ({ trajectories }, { run }) =>
      pool(run, trajectories).map((to) => ({ do: 'send', to, event: { type: 'pause' } })),
  },
  view: (context) => Standings.parse(context),
});

function pool(run: string, size: number): Address[] {
  return Array.from({ length: size }, (_, index) => trajectoryOf(run, String(index + 1)));
}

export function publishWork(candidates: Candidates): WorkHandler<Version> {
  return { slots: 1, run: (version) => candidates.publish(version).then(() => null) };
}
