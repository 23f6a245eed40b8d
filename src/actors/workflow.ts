import { type Node, startNode } from '../bus/node.ts';
import { kernelIdOf } from '../kernel/ids.ts';
import { referenceOf } from '../kernel/problem.ts';
import type { Referee } from '../kernel/referee/referee.ts';
import { type Limits, Standings, tokensLeft } from '../machines/standings.ts';
import type { SupervisorInput } from '../machines/supervisor.ts';
import { randomHex } from '../system/digest.ts';
import { supervisorOf } from './addresses.ts';
import { episodeSessionWork, type SessionServices } from './episode-session.ts';
import { DEVICE_QUEUE, deviceWork } from './gateway-job.ts';
import { AGENT_QUEUE } from './session.ts';
import { PUBLISH_QUEUE, publishWork } from './supervisor.ts';

export type WorkflowServices = SessionServices & { referee: Referee; episodeTimeoutMs: number };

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
    await this.#forewarnEpisodes(limits);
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

  /** An Episode hears that its Session was lost as the node starts, and must not choose what to do by the old budget. */
  async #forewarnEpisodes(limits: Limits): Promise<void> {
    const { bus, campaign } = this.services;
    const standings = Standings.safeParse((await bus.inspect(supervisorOf(campaign.run)))?.data).data;
    if (!standings || standings.limits.tokenBudget === limits.tokenBudget) return;
    const event = { type: 'budget', tokens: tokensLeft(limits, standings.tokens) };
    for (const { run, kind, id, done } of await bus.listActors(campaign.run)) {
      if (kind !== 'episode' || done) continue;
      const letter = { is: 'event', event, stamp: { sender: randomHex(12), count: 1 } } as const;
      await bus.link.persist(() => bus.post.drop({ run, kind, id }, letter));
    }
  }
}
