import { createLogUpdate } from 'log-update';
import type { Progress } from '../bus/subjects.ts';
import { formatLatency } from '../kernel/wording.ts';
import { Standings } from '../machines/standings.ts';
import { activityOf, narrate } from './narration.ts';
import { counted, harmless } from './terminal.ts';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
/** Slow, because drawing takes processor time from the machine that is being measured. */
const REDRAW_MS = 250;

/** A log of plain lines. A terminal also gets a live line under it. */
export class ProgressDisplay {
  readonly #live: ReturnType<typeof createLogUpdate> | null = null;
  readonly #redrawing: NodeJS.Timeout | undefined;
  #standings: Standings | null = null;
  /** Spent in the Episode under way, by its ended Sessions and its live one. The Supervisor has yet to hear of them. */
  #openTokens = { ended: 0, live: 0 };
  #activity = { what: 'starting', since: Date.now() };
  #frame = 0;

  constructor(private readonly stream: NodeJS.WriteStream) {
    if (!stream.isTTY || process.env.TERM === 'dumb') return;
    this.#live = createLogUpdate(stream, { showCursor: true });
    this.#redrawing = setInterval(() => this.#draw(), REDRAW_MS);
  }

  show(progress: Progress): void {
    this.#count(progress);
    const what = activityOf(progress);
    const isAnother = progress.kind === 'job' || progress.event === 'agent.started';
    if (what && (what !== this.#activity.what || isAnother)) this.#activity = { what, since: progress.at };

    const time = new Date(progress.at).toTimeString().slice(0, 8);
    const lines = narrate(progress).map((line) => `${time} ${harmless(line)}\n`);
    if (!lines.length) return;
    this.#live?.clear();
    this.stream.write(lines.join(''));
    this.#draw();
  }

  close(): void {
    clearInterval(this.#redrawing);
    this.#live?.clear();
  }

  #count({ kind, event, data }: Progress): void {
    if (kind === 'session') this.#openTokens.live = Number(data.tokens);
    if (kind === 'episode') this.#openTokens.ended = Number(data.tokens);
    if (event === 'session.ended') this.#openTokens.live = 0;
    if (event === 'trajectory.arrived') this.#openTokens.ended = 0;
    if (kind === 'supervisor') this.#standings = Standings.parse(data);
  }

  #draw(): void {
    const { what, since } = this.#activity;
    const parts = [`${what} (${Math.round((Date.now() - since) / 1_000)} s)`];
    const { incumbent, episodes, limits } = this.#standings ?? {};
    const tokens = (this.#standings?.tokens ?? 0) + this.#openTokens.ended + this.#openTokens.live;
    if (incumbent) parts.push(`best v${incumbent.number}, ${formatLatency(incumbent.latencyUs)}`);
    if (limits) parts.push(`${episodes} of ${counted(limits.maxEpisodes, 'Episode')} done`);
    if (tokens) parts.push(counted(tokens, 'token'));
    this.#live?.(`${SPINNER[this.#frame++ % SPINNER.length]} ${parts.join(' · ')}`);
  }
}
