// `assay harness status`, `answer`, `cancel` and `resume`. They never set a run going.
import { budgetOf, harnessOf, stageOf } from '../../actors/addresses.ts';
import { NOTHING_SPENT, Spending } from '../../agent/spending.ts';
import type { Bus } from '../../bus/bus.ts';
import { RunView } from '../../machines/harness/run-state.ts';
import { StageView } from '../../machines/harness/stage.ts';
import { ExitStatus, InputError } from '../../system/errors.ts';
import { sendControl } from '../control.ts';
import { print, printJson } from '../terminal.ts';
import { AuthorFolder } from './author-folder.ts';
import type { FolderFlags } from './author-program.ts';
import { describe, outcomeOf, resultOf } from './author-report.ts';

type OpenStage = Pick<StageView, 'accepted' | 'question' | 'trouble'> & { id: string; state: string };

async function openStages(bus: Bus, run: string): Promise<OpenStage[]> {
  const open = (await bus.listActors(run)).filter(({ kind, done }) => kind === 'stage' && !done);
  return open.map(({ id, state, data }) => {
    const { accepted, question, trouble } = StageView.parse(data);
    return { id, state, accepted, question, trouble };
  });
}

export async function status({ out, json }: FolderFlags): Promise<number> {
  const folder = new AuthorFolder(out);
  await folder.visit(async (bus, run) => {
    const [harness, budget] = await Promise.all([bus.inspect(harnessOf(run)), bus.inspect(budgetOf(run))]);
    if (!harness) throw new InputError(`the harness run in ${folder.path} has not started yet`);
    const view = RunView.parse(harness.data);
    const outcome = await outcomeOf(run, folder, view, Spending.parse(budget?.data ?? NOTHING_SPENT));
    const status = view.ending?.status ?? (folder.isRunning ? 'running' : 'interrupted');
    const stages = await openStages(bus, run);
    if (json) return printJson({ ...resultOf(outcome), status, state: harness.state, stages });
    const lines = stages.map(({ id, state, question, trouble }) =>
      [`  ${id}`, state, question ?? trouble].filter(Boolean).join(': '),
    );
    print([`${run}: ${status} (${harness.state})`, describe(outcome), ...lines].filter(Boolean).join('\n'));
  });
  return ExitStatus.done;
}

export async function answer(text: string, { out, json, stage }: FolderFlags, signal: AbortSignal): Promise<number> {
  const folder = new AuthorFolder(out);
  await folder.visit(async (bus, run) => {
    const asking = (await openStages(bus, run)).filter(({ id, state }) => state === 'asking' && id === (stage ?? id));
    const [only, ...others] = asking;
    if (!only) throw new InputError(`no question is open${stage ? ` from ${stage}` : ''}`);
    if (others.length)
      throw new InputError(
        `choose one with --stage:\n${asking.map(({ id, question }) => `  ${id}: ${question}`).join('\n')}`,
      );
    const reply = await sendControl(folder, bus, stageOf(run, only.id), { command: 'answer', text }, signal);
    if (reply.data.answer !== text.trim()) throw new InputError(`${only.id} is no longer waiting for an answer`);
    if (json) printJson({ run, stage: only.id, question: only.question, answer: reply.data.answer });
    else print(`${only.id} has its answer`);
  });
  return ExitStatus.done;
}

export async function steer(
  command: 'cancel' | 'resume',
  { out, json }: FolderFlags,
  signal: AbortSignal,
): Promise<number> {
  const folder = new AuthorFolder(out);
  await folder.visit(async (bus, run) => {
    const reply = await sendControl(folder, bus, harnessOf(run), { command }, signal);
    if (json) printJson({ run, ...reply });
    else print(`${run}: ${RunView.parse(reply.data).ending?.status ?? reply.state}`);
  });
  return ExitStatus.done;
}
