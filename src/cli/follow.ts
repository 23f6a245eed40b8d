import { setTimeout as sleep } from 'node:timers/promises';
import { budgetOf, supervisorOf } from '../actors/addresses.ts';
import { Spending } from '../agent/spending.ts';
import type { Bus } from '../bus/bus.ts';
import type { ActorState } from '../bus/step.ts';
import type { Progress } from '../bus/subjects.ts';
import { Account } from '../machines/budget.ts';
import { Standings } from '../machines/standings.ts';

export type Overview = Standings & Spending;

export type Following = {
  /** The position in the progress stream to start after. */
  after: number;
  signal: AbortSignal;
  show(progress: Progress): void;
  /** Whether any command is still running the campaign. */
  isRunning?(): boolean;
};

/** Shows a campaign's progress until it has finished or stopped running, and returns how it stands then. */
export async function followCampaign(
  bus: Bus,
  run: string,
  { after, signal, show, isRunning = () => true }: Following,
): Promise<Overview> {
  const stop = new AbortController();
  let shown = after;
  void bus.follow(run, after, stop.signal, (progress, position) => {
    shown = position;
    show(progress);
  });
  try {
    await bus.until(supervisorOf(run), ({ state }) => state === 'finished' || !isRunning(), signal);
    // A Session that is being stopped has yet to say what it spent.
    await bus.until(budgetOf(run), ({ data }) => !Account.parse(data).sessions.length || !isRunning(), signal);
    const last = await bus.progressPosition();
    while (shown < last) await sleep(5, undefined, { signal });
    return overviewOf(await bus.listActors(run));
  } finally {
    stop.abort();
  }
}

export function overviewOf(actors: (ActorState & { kind: string })[]): Overview {
  const dataOf = (wanted: string): unknown => actors.find(({ kind }) => kind === wanted)?.data;
  return { ...Standings.parse(dataOf('supervisor')), ...Spending.parse(dataOf('budget')) };
}
