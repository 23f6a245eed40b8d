// How authoring ended, in words, as JSON and as an exit status.
import type { Spending } from '../../agent/spending.ts';
import { readRefusal, refusalPath } from '../../harness/authoring/refusal.ts';
import { readCheckpoint } from '../../harness/authoring/studio.ts';
import type { RunEnding, RunView } from '../../machines/harness/run-state.ts';
import { ExitStatus } from '../../system/errors.ts';
import { counted, dollars, print, printJson, tell } from '../terminal.ts';
import type { AuthorFolder } from './author-folder.ts';

export type Outcome = { run: string; folder: AuthorFolder; view: RunView; spent: Spending };

const EXIT_STATUSES: Record<RunEnding['status'], number> = {
  completed: ExitStatus.done,
  incomplete: ExitStatus.notEstablished,
  over_budget: ExitStatus.notEstablished,
  cancelled: ExitStatus.notEstablished,
  refused: ExitStatus.badInput,
  bad_input: ExitStatus.badInput,
  error: ExitStatus.infrastructure,
};

const REVIEWS: Record<RunView['review'], string> = {
  approved: 'which its review approved',
  gaps: 'whose review found gaps (see checkpoints/review.json)',
  none: 'which no review has approved',
};

/** The run counts its scenarios only between rounds, and may be in the middle of one. */
export async function outcomeOf(run: string, folder: AuthorFolder, view: RunView, spent: Spending): Promise<Outcome> {
  const checkpoint = view.scenarios === null ? null : await readCheckpoint(folder.path, 'scenarios');
  const scenarios = checkpoint && Object.values(checkpoint.proofs).filter(({ problems }) => !problems.length).length;
  return { run, folder, spent, view: scenarios === view.scenarios ? view : { ...view, scenarios, review: 'none' } };
}

export function resultOf({ run, folder, view, spent: { tokens, usd } }: Outcome): object {
  const { ending, stage, count, scenarios, review } = view;
  return { run, ...ending, stage, count, scenarios, review, bundle: folder.bundle, tokens, usd };
}

export function describe(outcome: Outcome): string {
  const { folder, view, spent } = outcome;
  return [
    describeEnding(outcome),
    view.scenarios &&
      `${folder.bundle} has a suite of ${counted(view.scenarios, 'proved scenario')}, ${REVIEWS[view.review]}.`,
    spent.tokens && `In all, ${counted(spent.tokens, 'token')}${spent.usd ? ` and ${dollars(spent.usd)}` : ''}.`,
  ]
    .filter(Boolean)
    .join('\n');
}

function describeEnding({ folder, view: { ending, stage, scenarios } }: Outcome): string | null {
  if (ending?.status === 'completed') return scenarios ? null : `The ${stage} stage is done; see ${folder.bundle}`;
  if (ending?.status === 'over_budget') return `Stopped by ${ending.reason}; raise it to go on from here.`;
  return ending && `${ending.status === 'refused' ? 'Refused' : 'Not finished'}: ${ending.reason}`;
}

/** Once the agent has been graded, the last word on stdout is the suite's. */
export async function report(outcome: Outcome, json: boolean): Promise<number> {
  const { folder, view } = outcome;
  const { status, reason } = view.ending as RunEnding;
  const refusal = status === 'refused' ? await readRefusal(folder.path) : null;
  const isFault = status === 'bad_input' || status === 'error';
  if (refusal) {
    tell(`assay: ${refusal.code}: no world can be built for this agent as it is; see ${refusalPath(folder.path)}`);
    for (const { tool, remedy } of refusal.problems) tell(`- ${tool}: ${remedy}`);
  } else if (isFault) tell(`assay: ${reason}`);

  // A pass of fewer scenarios than were asked for is not the pass that was asked for.
  const isGraded = view.exit_status !== null && (view.exit_status !== ExitStatus.done || status === 'completed');
  if (isGraded) tell(describe(outcome));
  else if (json) printJson({ ...resultOf(outcome), ...(refusal && { refusal }) });
  else if (!refusal && !isFault) print(describe(outcome));
  return view.exit_status || EXIT_STATUSES[status];
}
