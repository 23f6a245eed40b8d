import { type Node, startNode } from '../bus/node.ts';
import { kernelIdOf } from '../kernel/ids.ts';
import { referenceOf } from '../kernel/problem.ts';
import type { Referee } from '../kernel/referee/referee.ts';
import type { SpendingLimits } from '../machines/budget.ts';
import type { Limits } from '../machines/standings.ts';
import type { SupervisorInput } from '../machines/supervisor.ts';
import { supervisorOf } from './addresses.ts';
import { setLimits } from './budget-limits.ts';
import { episodeSessionWork, type SessionServices } from './episode-session.ts';
import { DEVICE_QUEUE, deviceWork } from './gateway-job.ts';
import { AGENT_QUEUE } from './session.ts';
import { PUBLISH_QUEUE, publishWork } from './supervisor.ts';

export type WorkflowServices = SessionServices & { referee: Referee; episodeTimeoutMs: number; recoveries: number };

/** Makes this process the node and worker of one campaign. */
export class Workflow {
  #node: Node | null = null;

  constructor(private readonly services: WorkflowServices) {}

  /** Starts the campaign, or takes it up where it was left. */
  async launch(limits: Limits, spending: SpendingLimits): Promise<void> {
    const { bus, campaign, problem, referee, records, candidates, agent, episodeTimeoutMs, recoveries } = this.services;
    const handlers = {
      [DEVICE_QUEUE]: deviceWork(referee, records, { problem, policy: campaign.policy }),
      [AGENT_QUEUE]: episodeSessionWork(this.services),
      [PUBLISH_QUEUE]: publishWork(candidates),
    };
    const { run, startingKernel } = campaign;
    const readAccount = await setLimits(bus, supervisorOf(run), spending);
    // The workspace has one controller at a time, so under one name each replaces the last without waiting.
    this.#node = await startNode(bus, { name: 'controller', handlers });

    const allowance = {
      repairs: campaign.agent.handoffResumes,
      recoveries,
      activeMs: episodeTimeoutMs,
      invocationMs: agent.timeoutMs,
    };
    const plan = { run, reference: kernelIdOf(referenceOf(problem)), startingKernel, trajectories: 1, allowance };
    await bus.post.spawn(supervisorOf(run), { plan, limits } satisfies SupervisorInput);
    await bus.post.ask(supervisorOf(run), { type: 'launch', limits, spent: (await readAccount()).limit });
  }

  async close(): Promise<void> {
    await this.#node?.close();
  }
}
