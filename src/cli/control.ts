import { setTimeout as sleep } from 'node:timers/promises';
import { supervisorOf } from '../actors/addresses.ts';
import type { Address } from '../bus/address.ts';
import type { Bus } from '../bus/bus.ts';
import type { ControlCommand, ControlReply } from '../bus/subjects.ts';
import { ExitStatus, InfrastructureError, InputError } from '../system/errors.ts';
import { CampaignFolder } from './campaign-folder.ts';
import type { ClientFlags } from './flags.ts';
import { print, printJson } from './terminal.ts';

/** A controller holds its lock a moment before its node answers. */
const STARTING_MS = 10_000;

export async function control(
  command: ControlCommand,
  { workspace, json }: ClientFlags,
  signal: AbortSignal,
): Promise<number> {
  const folder = await CampaignFolder.findOne(workspace);
  await folder.visit(async (bus, { run }) => {
    for (const to of command === 'revoke' ? await liveSessions(bus, run) : [supervisorOf(run)]) {
      const reply = await send(folder, bus, to, command, signal);
      if (!reply.ok) throw new InputError(reply.error);
      if (json) printJson({ run, ...reply });
      else if (command === 'revoke') print(`${run}: session ${to.id} revoked`);
      else print(`${run}: ${(reply.data.ending as { status: string } | null)?.status ?? reply.state}`);
    }
  });
  return ExitStatus.done;
}

async function liveSessions(bus: Bus, run: string): Promise<Address[]> {
  const sessions = (await bus.listActors(run)).filter(({ kind, done }) => kind === 'session' && !done);
  if (!sessions.length) throw new InputError('no Agent is at work, so there is nothing to revoke');
  return sessions;
}

async function send(
  folder: CampaignFolder,
  bus: Bus,
  to: Address,
  command: ControlCommand,
  signal: AbortSignal,
): Promise<ControlReply> {
  const sender = (process.env.USER || 'operator').replace(/[^\w-]/g, '_');
  const deadline = performance.now() + STARTING_MS;
  while (folder.isRunning) {
    const reply = await bus.control(sender, to, command);
    if (reply) return reply;
    if (performance.now() > deadline) throw new InfrastructureError(`the campaign in ${folder.path} does not answer`);
    await sleep(50, undefined, { signal });
  }
  throw new InputError(`the campaign in ${folder.path} is not running, so there is nothing to ${command}`);
}
