// The work of an Episode's Session: a draft, a capability for the Tool Runtime, and an Agent that has both.
import { dirname } from 'node:path';
import type { Agent } from '../agent/agent.ts';
import type { Bus } from '../bus/bus.ts';
import type { ActorState } from '../bus/step.ts';
import type { WorkHandler } from '../bus/worker.ts';
import { manualFor, promptFor } from '../kernel/briefing.ts';
import type { Campaign } from '../kernel/campaign.ts';
import type { Candidates } from '../kernel/candidates.ts';
import { Finding } from '../kernel/finding.ts';
import type { Problem } from '../kernel/problem.ts';
import type { Records } from '../kernel/records.ts';
import { unmeasured } from '../kernel/referee/referee.ts';
import { SealedReport } from '../kernel/report.ts';
import type { SessionRequest } from '../machines/episode.ts';
import type { Launch } from '../machines/session.ts';
import { InfrastructureError } from '../system/errors.ts';
import { launcherSource } from '../tools/launcher.ts';
import type { Desk } from '../tools/operation.ts';
import type { ToolRuntime } from '../tools/tool-runtime.ts';
import { episodeOf, jobOf } from './addresses.ts';
import { SessionRun } from './session.ts';

export type SessionServices = {
  bus: Bus;
  campaign: Campaign;
  problem: Problem;
  python: string;
  agent: Agent;
  candidates: Candidates;
  records: Records;
  tools: ToolRuntime;
};

export function episodeSessionWork(services: SessionServices): WorkHandler<Launch<SessionRequest>> {
  const { campaign, problem, python, agent, candidates, tools } = services;
  return {
    slots: 1,
    async run({ request, budgetMs }, work) {
      const reserved = { 'WORKSPACE.md': await manualFor(campaign, problem), 'tools/sandbox.py': launcherSource() };
      const draft = await candidates.openDraft(request.trajectory, request.episode, request.start, reserved);
      const run = new SessionRun(work, budgetMs);
      const ended = new AbortController();
      const line = lineToEpisode(services, request, ended.signal);
      const capability = tools.grant({
        ...line,
        draft,
        incumbent: request.incumbent.kernel,
        runJob: (job, order) => run.activity.whileWaiting(() => line.runJob(job, order)),
      });
      work.signal.addEventListener('abort', capability.revoke);
      try {
        return await run.invoke(agent, {
          prompt: await promptFor(request, campaign),
          folder: draft.folder,
          model: campaign.agent.model,
          conversation: request.conversation,
          environment: { ...capability.environment, PATH: `${dirname(python)}:${process.env.PATH}` },
        });
      } finally {
        capability.revoke();
        ended.abort();
      }
    },
  };
}

/** Everything goes through the Episode, which takes it only from its current Session. */
function lineToEpisode(
  { bus, campaign: { run }, records }: SessionServices,
  { episode: id, session }: SessionRequest,
  signal: AbortSignal,
): Pick<Desk, 'stateOf' | 'runJob' | 'heldReport' | 'submit'> {
  const episode = episodeOf(run, id);
  const reportIn = (actor: ActorState | null): SealedReport | null => SealedReport.nullable().parse(actor?.data.sealed);
  return {
    async stateOf(job) {
      const actor = await bus.inspect(jobOf(run, job));
      if (!actor) return 'unknown';
      return actor.done ? 'over' : 'open';
    },
    async runJob(job, task) {
      await bus.post.ask(episode, { type: 'job.requested', session, job, task });
      const { data } = await bus.until(jobOf(run, job), ({ done }) => done, signal);
      const reason = Finding.safeParse(data.finding).data?.reason ?? 'the job was cancelled';
      return (await records.find(job))?.envelope ?? unmeasured(job, task, 'infrastructure', reason);
    },
    heldReport: async () => reportIn(await bus.inspect(episode)),
    async submit(sealed) {
      const held = reportIn(await bus.post.ask(episode, { type: 'report.sealed', session, sealed }));
      if (!held) throw new InfrastructureError('the Episode has moved on from this Session');
      return held;
    },
  };
}
