import { z } from 'zod';
import { render } from '../../system/skills.ts';
import type { UserPlan } from '../bundle/scenario.ts';
import type { Turn } from '../evidence.ts';
import { Fault } from '../fault.ts';
import type { Ask } from '../model/ask.ts';
import { inventionsIn } from './inventions.ts';
import { entriesOf, entryAt, isQuotedFrom, leavesOf, recordOf } from './record.ts';

/** All that a model that plays the user is told. */
export type Part = Extract<UserPlan, { instruction: string }>;

const Audit = z.object({
  findings: z.array(
    z.object({ kind: z.enum(['invented', 'out_of_role']), id: z.string(), quote: z.string(), why: z.string() }),
  ),
});
const TOOL = { name: 'submit_audit', description: 'Submits your findings.', parameters: z.toJSONSchema(Audit) };
const CODES = { invented: 'user_invented_facts', out_of_role: 'user_left_role' };

export function briefOf({ instruction, persona, facts }: Part): Record<string, string> {
  return { instruction, persona: persona?.trim() || 'An ordinary person.', facts: JSON.stringify(facts, null, 2) };
}

/** Throws unless both code and a model have found that the user kept to its part. */
export async function auditUser(part: Part, transcript: Turn[], ask: Ask): Promise<void> {
  auditByCode(part, transcript);
  const entries = entriesOf(transcript);
  const system = await render('harness/user-audit.md', briefOf(part));
  const isShown = ({ id, quote }: { id: string; quote: string }): boolean => {
    const entry = entryAt(entries, id);
    return entry !== undefined && 'by' in entry && entry.by === 'user' && isQuotedFrom(entry, quote);
  };
  let problems = '';
  for (const isRepeat of [false, true]) {
    const reminder = isRepeat ? `\n\n${await render('harness/ask-again.md', { tool: TOOL.name, problems })}` : '';
    const text = recordOf(entries) + reminder;
    const { calls = [] } = await ask('judge', { system, messages: [{ role: 'user', text }], tools: [TOOL] });
    const audits = calls.filter(({ tool }) => tool === TOOL.name).map((call) => Audit.safeParse(call.arguments).data);
    const findings = audits.flatMap((audit) => audit?.findings ?? []);
    const shown = findings.find(isShown);
    if (shown) {
      throw new Fault('simulator', CODES[shown.kind], `In ${shown.id} the user said "${shown.quote}": ${shown.why}`);
    }
    if (findings.length === 0 && audits.length > 0 && audits.every(Boolean)) return;
    problems = findings.length > 0 ? "its quotations are not in the user's turns" : 'it gave no well-formed answer';
  }
  throw new Fault('simulator', 'user_not_audited', `The audit of the simulated user failed twice: ${problems}`);
}

function auditByCode({ instruction, persona = '', facts }: Part, transcript: Turn[]): void {
  const given = [instruction, persona, JSON.stringify(facts), ...leavesOf(facts)];
  for (const [index, { role, text }] of transcript.entries()) {
    if (role === 'agent') given.push(text);
    const invented = role === 'user' ? inventionsIn(text, given.join('\n')) : [];
    if (invented.length > 0) {
      const message = `In turn ${index + 1} the user gave ${invented.join(', ')}, which it had not been told`;
      throw new Fault('simulator', CODES.invented, message);
    }
  }
}
