// Puts authoring's progress into words, and its questions to whoever is at the terminal.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { budgetOf, harnessOf } from '../../actors/addresses.ts';
import type { Bus } from '../../bus/bus.ts';
import type { Progress } from '../../bus/subjects.ts';
import { Account } from '../../machines/budget.ts';
import { RunView } from '../../machines/harness/run-state.ts';
import { StageView } from '../../machines/harness/stage.ts';
import { quote } from '../narration.ts';
import { tell } from '../terminal.ts';

type Following = { after: number; signal: AbortSignal; isAttended: boolean };

const DOING: Record<string, string> = {
  understanding: 'Reading the repository',
  building: 'Building the world',
  writing: 'Writing scenarios',
  reviewing: 'Reviewing the suite',
  sealing: 'Sealing the bundle',
  grading: 'Grading the agent',
};

/** Until the run has finished. Returns how it stands then. */
export async function followAuthoring(
  bus: Bus,
  run: string,
  { after, signal, isAttended }: Following,
): Promise<RunView> {
  const stop = new AbortController();
  const terminal = isAttended && process.stdin.isTTY ? new TerminalAnswers(bus) : null;
  let [shown, doing] = [after, ''];
  void bus.follow(run, after, stop.signal, (progress, position) => {
    shown = position;
    const { kind, id, state, at, problem } = progress;
    const say = (line: string): void => tell(`${new Date(at).toTimeString().slice(0, 8)} ${line}`);
    if (problem) return say(`Mail for ${kind} ${id} was set aside: ${quote(problem)}`);
    if (kind === 'harness' && state !== doing && DOING[state]) say(DOING[state]);
    if (kind === 'harness') doing = state;
    if (kind !== 'stage') return;
    const line = narrateStage(progress, isAttended);
    if (line) say(`  ${id}: ${line}`);
    terminal?.hear(progress);
  });
  try {
    const { data } = await bus.until(harnessOf(run), ({ state }) => state === 'finished', signal);
    // A Session that is being stopped has yet to say what it spent.
    const sessions = (await bus.listActors(run)).flatMap(({ kind, id }) => (kind === 'session' ? id : []));
    await bus.until(
      budgetOf(run),
      ({ data }) => !Account.parse(data).sessions.some((id) => sessions.includes(id)),
      signal,
    );
    for (const last = await bus.progressPosition(); shown < last; ) await sleep(5, undefined, { signal });
    return RunView.parse(data);
  } finally {
    stop.abort();
    terminal?.close();
  }
}

function narrateStage({ event, state, data }: Progress, isAttended: boolean): string | null {
  const { role, slice, label, question, trouble, complete, last_words } = StageView.parse(data);
  if (event === 'spawned') return slice && quote(slice);
  if (event === 'tool.used') return label;
  if (event === 'submission.accepted') return `accepted: ${label}`;
  if (event === 'question.asked' && question) {
    const how = `${process.stdin.isTTY ? 'Type the answer, or use' : 'Answer with'}: assay harness answer --out FOLDER TEXT`;
    return `asks: ${question}\n${isAttended ? how : 'Nobody is waited for, so the question is recorded.'}`;
  }
  if (event !== 'session.ended') return null;
  if (state === 'outage') return `waiting to try again: ${quote(trouble ?? '')}`;
  if (state === 'held')
    return `paused: ${quote(trouble ?? '')} It will be tried again, or at once with: assay harness resume`;
  if (state !== 'ended' || complete) return null;
  return `${role === 'review' ? 'gave no verdict, which is not an approval' : 'ended unfinished'}: ${quote(last_words)}`;
}

/** A line that is typed answers the latest question that is still open. */
class TerminalAnswers {
  readonly #asking = new Map<string, Progress>();
  // Not as a terminal, which would take Ctrl-C for itself.
  readonly #lines = createInterface({ input: process.stdin, terminal: false });

  constructor(bus: Bus) {
    this.#lines.on('line', (text) => {
      const stage = [...this.#asking.values()].at(-1);
      if (!stage || !text.trim()) return;
      bus.control('terminal', stage, 'answer', text).then(
        (reply) => reply?.ok === false && tell(reply.error),
        () => tell('The answer did not arrive.'),
      );
    });
  }

  hear(progress: Progress): void {
    if (progress.state === 'asking') this.#asking.set(progress.id, progress);
    else this.#asking.delete(progress.id);
  }

  close(): void {
    this.#lines.close();
  }
}
