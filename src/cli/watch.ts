import { join } from 'node:path';
import { supervisorOf } from '../actors/addresses.ts';
import type { Progress } from '../bus/subjects.ts';
import { ExitStatus, InputError } from '../system/errors.ts';
import { CampaignFolder } from './campaign-folder.ts';
import { ProgressDisplay } from './display.ts';
import type { ClientFlags } from './flags.ts';
import { followCampaign } from './follow.ts';
import { summarise } from './summary.ts';
import { print, printJson, tell } from './terminal.ts';

export async function watch({ workspace, json }: ClientFlags, signal: AbortSignal): Promise<number> {
  const folder = await CampaignFolder.findOne(workspace);
  await folder.visit(async (bus, campaign) => {
    const isRunning = (): boolean => folder.isRunning;
    if (!isRunning() && !(await bus.inspect(supervisorOf(campaign.run))))
      throw new InputError(`the campaign in ${folder.path} has not started yet`);
    // Here the progress is the result, so it goes to stdout.
    const display = json ? null : new ProgressDisplay(process.stdout);
    const show = (progress: Progress): void => (display ? display.show(progress) : printJson(progress));
    const standings = await followCampaign(bus, campaign.run, { after: 0, signal, show, isRunning }).finally(() =>
      display?.close(),
    );
    if (!json) print(summarise(campaign, standings, join(folder.path, 'kernel.py')));
    if (!standings.ending) tell('The campaign is not running. Run its command again to take it up.');
  });
  return ExitStatus.done;
}
