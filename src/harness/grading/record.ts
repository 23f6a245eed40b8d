// A conversation as a grading model is shown it, and the quotations that it may make from it.
import type { ToolCall, Turn } from '../evidence.ts';

const MIN_QUOTE_LENGTH = 3;

/** Entries go by position, since times and call ids would differ on a replay. */
export type Entry = { id: string; by: Turn['role']; text: string } | ({ id: string } & Omit<ToolCall, 'id'>);

export function entriesOf(transcript: Turn[], calls: ToolCall[] = []): Entry[] {
  return [
    ...transcript.map(({ role, text }, index) => ({ id: `turn ${index + 1}`, by: role, text })),
    ...calls.map(({ tool, arguments: input, outcome, result }, index) => ({
      id: `call ${index + 1}`,
      tool,
      arguments: input,
      outcome,
      result,
    })),
  ];
}

/** One line of JSON each, with no "<" or line break inside, so that nothing said can end the record or add to it. */
export function recordOf(entries: object[]): string {
  return ['<record>', ...entries.map(lineOf), '</record>'].join('\n');
}

export function entryAt(entries: Entry[], id: string): Entry | undefined {
  return entries.find((entry) => entry.id === plain(id));
}

/** As it was said or as the record spells it, whatever its case, spacing and style of quotation marks. */
export function isQuotedFrom(entry: Entry, quote: string): boolean {
  const texts =
    'text' in entry
      ? [entry.text, lineOf(entry.text).slice(1, -1)]
      : [entry.tool, entry.outcome, entry.result ?? '', lineOf(entry.arguments), ...leavesOf(entry.arguments)];
  // A call may also be quoted with the record's own field names, though not by one of them alone.
  if ('tool' in entry && /:\s*\S/.test(quote)) texts.push(lineOf(entry));
  const wanted = plain(quote);
  if (!wanted) return false;
  // A letter or two can be found anywhere, and so count only if they are all that was said.
  const isTelling = wanted.replace(/[^\p{L}\p{N}]/gu, '').length >= MIN_QUOTE_LENGTH;
  return texts.map(plain).some((text) => (isTelling ? text.includes(wanted) : text === wanted));
}

/** The strings, numbers and so on within a JSON value. */
export function leavesOf(value: unknown): string[] {
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(leavesOf) : [String(value)];
}

function lineOf(value: unknown): string {
  return JSON.stringify(value).replace(/[<\u0085\u2028\u2029]/g, escapeOf);
}

export function escapeOf(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

function plain(text: string): string {
  const unstyled = text.normalize('NFKC').toLowerCase().replace(/[‘’]/g, "'").replace(/[“”]/g, '"');
  return unstyled
    .replace(/\*/g, '')
    .replace(/\s+/g, ' ')
    .replace(/(?<=[:,]) /g, '')
    .trim();
}
