import { join } from 'node:path';
import type { Bus } from '../bus/bus.ts';
import type { Campaign } from '../kernel/campaign.ts';
import { ExitStatus, InputError } from '../system/errors.ts';
import { CampaignFolder } from './campaign-folder.ts';
import type { ClientFlags } from './flags.ts';
import { overviewOf } from './follow.ts';
import { resultOf, summarise } from './summary.ts';
import { print, printJson, tell } from './terminal.ts';

const WAITING: Record<string, string> = { paused: 'paused', held: 'paused', outage: 'outage' };

export async function status({ workspace, json }: ClientFlags): Promise<number> {
  let exitStatus: number = ExitStatus.done;
  for (const folder of await CampaignFolder.findAll(workspace)) {
    try {
      await folder.visit((bus, campaign) => show(folder, bus, campaign, json));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // One campaign that cannot be shown must not hide the others.
      tell(`assay: ${error.message}`);
      exitStatus = ExitStatus.badInput;
    }
  }
  return exitStatus;
}

async function show(folder: CampaignFolder, bus: Bus, campaign: Campaign, json = false): Promise<void> {
  const [actors, setAside] = await Promise.all([bus.listActors(campaign.run), bus.listSetAside(campaign.run)]);
  const supervisor = actors.find(({ kind }) => kind === 'supervisor');
  if (!supervisor) throw new InputError(`the campaign in ${folder.path} has not started yet`);
  const standings = overviewOf(actors);
  const { state } = supervisor;
  const running = folder.isRunning;
  const status = standings.ending?.status ?? WAITING[state] ?? (running ? 'running' : 'interrupted');
  const live = actors.filter(({ done }) => !done).map(({ kind, id, state }) => ({ kind, id, state }));
  const problems = setAside.map(({ to, at, problem }) => ({ kind: to.kind, id: to.id, at, problem }));
  const kernelPath = join(folder.path, 'kernel.py');

  if (json) {
    const result = resultOf(campaign, standings, kernelPath);
    return printJson({
      ...result,
      status,
      state,
      waiting_for: standings.outage,
      running,
      workspace: folder.path,
      actors: live,
      set_aside: problems,
    });
  }
  const advice = running || standings.ending ? '' : '; run the same command to take it up';
  print(`${campaign.run}: ${status}${standings.outage ? ` (${standings.outage})` : ''}${advice}`);
  print(summarise(campaign, standings, kernelPath));
  if (!standings.ending) for (const { kind, id, state } of live) print(`  ${kind} ${id}: ${state}`);
  for (const { kind, id, problem } of problems) print(`  mail for ${kind} ${id} was set aside: ${problem}`);
}
