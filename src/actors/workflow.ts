import { type Node, startNode } from '../bus/node.ts';
import { kernelIdOf } from '../kernel/ids.ts';
import { type Problem, referenceOf } from '../kernel/problem.ts';
import type { Referee } from '../kernel/referee/referee.ts';
import type { Limits } from '../machines/standings.ts';
import type { SupervisorInput } from '../machines/supervisor.ts';
import { supervisorOf } from './addresses.ts';
import { episodeSessionWork, type SessionServices } from './episode-session.ts';
import { DEVICE_QUEUE, deviceWork } from './gateway-job.ts';
import { AGENT_QUEUE } from './session.ts';
import { PUBLISH_QUEUE, publishWork } from './supervisor.ts';

export type WorkflowServices = SessionServices & { problem: Problem; referee: Referee; episodeTimeoutMs: number };

/** Makes this process the node and worker of one campaign. */
export class Workflow {
  #node: Node | null = null;

  constructor(private readonly services: WorkflowServices) {}

  /** Starts the campaign, or takes it up where it was left. */
  async launch(limits: Limits): Promise<void> {
    const { bus, campaign, problem, referee, records, candidates, agent, episodeTimeoutMs } = this.services;
    const handlers = {
      [DEVICE_QUEUE]: deviceWork(referee, records, { problem, policy: campaign.policy }),
      [AGENT_QUEUE]: episodeSessionWork(this.services),
      [PUBLISH_QUEUE]: publishWork(candidates),
    };
    // The workspace has one controller at a time, so under one name each replaces the last without waiting.
    this.#node = await startNode(bus, { name: 'controller', handlers });

    const { run, startingKernel } = campaign;
    const allowance = {
      repairs: campaign.agent.handoffResumes,
      activeMs: episodeTimeoutMs,
      invocationMs: agent.timeoutMs,
    };
    const plan = { run, reference: kernelIdOf(referenceOf(problem)), startingKernel, trajectories: 1, allowance };
    await bus.post.spawn(supervisorOf(run), { plan, limits } satisfies SupervisorInput);
    await bus.post.ask(supervisorOf(run), { type: 'launch', limits });
  }

  async close(): Promise<void> {
    await this.#node?.close();
  }
}
