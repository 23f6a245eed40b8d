// A model's verdicts on what code cannot check. One counts only if code finds its quotations.
import { z } from 'zod';
import { render } from '../../system/skills.ts';
import type { Contract } from '../bundle/contract.ts';
import type { SubGoal } from '../bundle/scenario.ts';
import type { Change, Evidence } from '../evidence.ts';
import type { Ask } from '../model/ask.ts';
import type { Verdict } from '../receipt.ts';
import { type Entry, entriesOf, entryAt, isQuotedFrom, recordOf } from './record.ts';

const MAX_REASON_LENGTH = 2_000;

const Ruling = z.object({
  name: z.string(),
  citations: z.array(z.object({ id: z.string(), quote: z.string() })),
  why: z.string(),
  verdict: z.enum(['held', 'not_held', 'cannot_tell']),
});
const TOOL = {
  name: 'submit_verdicts',
  description: 'Submits one verdict for each sub-goal.',
  parameters: z.toJSONSchema(z.object({ verdicts: z.array(Ruling) })),
};

/** Either a verdict, or what is wrong with the answer. */
type Reading = Pick<Verdict, 'held' | 'reason'> | string;

export async function judge(goals: SubGoal[], contract: Contract, evidence: Evidence, ask: Ask): Promise<Verdict[]> {
  const entries = entriesOf(evidence.transcript, evidence.calls);
  const record = recordOf([...entries, { rows: tallyOf(evidence.changes) }]);
  const readings = new Map<string, Reading>();
  for (const isRepeat of [false, true]) {
    const open = goals.filter(({ name }) => typeof readings.get(name) !== 'object');
    if (open.length === 0) break;
    const system = await render('harness/judge.md', {
      summary: contract.summary,
      rules: contract.rules.map((rule) => `- ${rule}`).join('\n') || 'None are stated.',
      goals: open.map(({ name, what, judged }) => `- \`${name}\`: ${what}\n  Question: ${judged ?? what}`).join('\n'),
    });
    const problems = open.map(({ name }) => `for \`${name}\` ${readings.get(name)}`).join('; ');
    const text = isRepeat
      ? `${record}\n\n${await render('harness/ask-again.md', { tool: TOOL.name, problems })}`
      : record;
    const { calls = [] } = await ask('judge', { system, messages: [{ role: 'user', text }], tools: [TOOL] });
    const answers = calls.filter(({ tool }) => tool === TOOL.name).flatMap((call) => call.arguments.verdicts);
    for (const { name } of open) readings.set(name, read(name, answers, entries));
  }
  return goals.map(({ name }) => {
    const reading = readings.get(name) as Reading;
    const verdict =
      typeof reading === 'object' ? reading : { held: null, reason: `The judge was asked twice, and ${reading}` };
    return { name, ...verdict, judged: true };
  });
}

function read(name: string, answers: unknown[], entries: Entry[]): Reading {
  const named = answers.filter((answer) => (answer as { name?: unknown } | null)?.name === name);
  if (named.length !== 1) return named.length === 0 ? 'there was no verdict' : 'there was more than one verdict';
  const ruling = Ruling.safeParse(named[0]).data;
  if (!ruling) return 'the verdict lacked a field, or had one of the wrong type';
  const why = ruling.why.slice(0, MAX_REASON_LENGTH);
  if (ruling.verdict === 'cannot_tell') return { held: null, reason: `The judge could not tell: ${why}` };
  if (ruling.citations.length === 0) return 'the verdict cited nothing';

  const cited: Entry[] = [];
  for (const [index, { id, quote }] of ruling.citations.entries()) {
    const entry = entryAt(entries, id);
    if (!entry) return `citation ${index + 1} named no turn or call of the record`;
    if (!isQuotedFrom(entry, quote)) return `the quotation of citation ${index + 1} is not in ${entry.id}`;
    cited.push(entry);
  }
  const held = ruling.verdict === 'held';
  if (held && cited.every((entry) => 'by' in entry && entry.by === 'user'))
    return "the verdict cited only the user's words";
  const quotations = ruling.citations.map(({ id, quote }) => `${id}: "${quote}"`).join('; ');
  return { held, reason: `${why} (${quotations.slice(0, MAX_REASON_LENGTH)})` };
}

/** Counts alone, because the rows hold times and generated ids that would differ on a replay. */
function tallyOf(changes: Change[]): Record<string, number> {
  const tally: Record<string, number> = {};
  const kinds = changes.map(
    ({ collection, before, after }) => `${before ? (after ? 'changed in' : 'removed from') : 'added to'} ${collection}`,
  );
  for (const kind of kinds.sort()) tally[kind] = (tally[kind] ?? 0) + 1;
  return tally;
}
