import { setTimeout as sleep } from 'node:timers/promises';
import { supervisorOf } from '../actors/addresses.ts';
import type { Bus } from '../bus/bus.ts';
import type { ActorState } from '../bus/step.ts';
import type { Progress } from '../bus/subjects.ts';
import { Standings } from '../machines/standings.ts';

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
): Promise<Standings> {
  const stop = new AbortController();
  let shown = after;
  void bus.follow(run, after, stop.signal, (progress, position) => {
    shown = position;
    show(progress);
  });
  try {
    await bus.until(supervisorOf(run), ({ state }) => state === 'finished' || !isRunning(), signal);
    const last = await bus.progressPosition();
    while (shown < last) await sleep(5, undefined, { signal });
    return standingsOf(await bus.listActors(run));
  } finally {
    stop.abort();
  }
}

/** The Supervisor hears of tokens only when an Episode ends, so they are counted from the Sessions. */
export function standingsOf(actors: (ActorState & { kind: string })[]): Standings {
  const standings = Standings.parse(actors.find(({ kind }) => kind === 'supervisor')?.data);
  const sessions = actors.filter(({ kind }) => kind === 'session');
  return { ...standings, tokens: sessions.reduce((total, { data }) => total + Number(data.tokens), 0) };
}
