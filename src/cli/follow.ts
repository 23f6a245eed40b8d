import { setTimeout as sleep } from 'node:timers/promises';
import { supervisorOf } from '../actors/addresses.ts';
import type { Bus } from '../bus/bus.ts';
import type { Progress } from '../bus/subjects.ts';
import { Standings } from '../machines/standings.ts';

export type Following = {
  /** The position in the progress stream to start after. */
  after: number;
  signal: AbortSignal;
  show(progress: Progress): void;
  /** Shows only what has happened so far. */
  once?: boolean;
};

/** Shows a campaign's progress until it has finished, and returns how it stands then. */
export async function followCampaign(
  bus: Bus,
  run: string,
  { after, signal, show, once }: Following,
): Promise<Standings> {
  const stop = new AbortController();
  let shown = after;
  void bus.follow(run, after, stop.signal, (progress, position) => {
    shown = position;
    show(progress);
  });
  try {
    const { data } = await bus.until(supervisorOf(run), ({ state }) => once || state === 'finished', signal);
    const last = await bus.progressPosition();
    while (shown < last) await sleep(5, undefined, { signal });
    return Standings.parse(data);
  } finally {
    stop.abort();
  }
}
