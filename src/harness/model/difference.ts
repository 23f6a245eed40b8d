// Says briefly how a request differs from a recorded one.
import type { Path } from './edits.ts';

/** A side that lacks the place is undefined. */
export type Difference = { path: Path; was: unknown; now: unknown };

const MAX_SHOWN = 4;
const LEAD = 30;
const WIDTH = 110;

export function describeDifferences(differences: Difference[]): string {
  const lines = differences.slice(0, MAX_SHOWN).map(describe);
  if (differences.length > MAX_SHOWN) lines.push(`and ${differences.length - MAX_SHOWN} more`);
  return lines.map((line) => `  ${line}`).join('\n');
}

function describe({ path, was, now }: Difference): string {
  const steps = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`));
  const place = excerpt(steps.join('').slice(1), 0);
  if (typeof was !== 'string' || typeof now !== 'string') return `${place}: recorded ${shown(was)}, now ${shown(now)}`;
  let parting = 0;
  while (parting < was.length && was[parting] === now[parting]) parting++;
  const start = Math.max(parting - LEAD, 0);
  const [old, fresh] = [was, now].map((text) => JSON.stringify(excerpt(text, start)));
  return `${place}${start ? `, from character ${parting + 1}` : ''}: recorded ${old}, now ${fresh}`;
}

function shown(value: unknown): string {
  return value === undefined ? 'nothing' : excerpt(JSON.stringify(value), 0);
}

function excerpt(text: string, start: number): string {
  return (start ? '…' : '') + text.slice(start, start + WIDTH) + (text.length > start + WIDTH ? '…' : '');
}
