// What a scenario's solution changes. Any other change is a stray write.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { NO_STRAY_WRITES } from '../bundle/bundle.ts';
import type { Change } from '../evidence.ts';
import type { Verdict } from '../receipt.ts';

const DATE_AND_TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/;
const A_DAY_MS = 86_400_000;

/** By collection. Added rows are only counted, since their keys are the agent's to choose. */
export const Footprint = z.record(
  z.string(),
  z.strictObject({ added: z.int(), removed: z.array(z.string()), changed: z.record(z.string(), z.array(z.string())) }),
);
export type Footprint = z.infer<typeof Footprint>;

export function footprintOf(changes: Change[]): Footprint {
  const footprint = new Map<string, Footprint[string]>();
  for (const change of changes) {
    const marks = footprint.get(change.collection) ?? { added: 0, removed: [], changed: {} };
    footprint.set(change.collection, marks);
    if (!change.before) marks.added++;
    else if (!change.after) marks.removed.push(change.key);
    else marks.changed[change.key] = columnsOf(change);
  }
  return Object.fromEntries(footprint);
}

export function strayVerdict(changes: Change[], allowed: Footprint, mayChange: string[]): Verdict {
  const made = footprintOf(changes.map((change) => withoutTicks(change, allowed)));
  const strays = Object.entries(made).flatMap(([collection, { added, removed, changed }]) => {
    if (mayChange.includes(collection)) return [];
    const right = Object.hasOwn(allowed, collection) ? allowed[collection] : undefined;
    const rightlyRemoved = new Set(right?.removed);
    return [
      ...(added > (right?.added ?? 0)
        ? [`added ${added} to ${collection}, where the solution adds ${right?.added ?? 0}`]
        : []),
      ...removed.flatMap((key) => (rightlyRemoved.has(key) ? [] : `removed ${collection} ${key}`)),
      ...Object.entries(changed).flatMap(([key, columns]) => {
        const others = columns.filter((column) => !right?.changed[key]?.includes(column));
        return others.length ? `changed ${others.join(', ')} of ${collection} ${key}` : [];
      }),
    ];
  });
  const reason = strays.length ? `it ${strays.slice(0, 5).join('; ')}${strays.length > 5 ? '; and more' : ''}` : '';
  return { name: NO_STRAY_WRITES, held: !strays.length, reason, judged: false };
}

/** A solution may change a row in the very second that stamped it, so that only a slower agent moves the stamp. */
function withoutTicks(change: Change, allowed: Footprint): Change {
  const { collection, key, before, after } = change;
  if (!before || !after || !allowed[collection]?.changed?.[key]) return change;
  const stamps = Object.entries(before).filter(([column, was]) => isNow(was) && isNow(after[column]));
  return { ...change, after: { ...after, ...Object.fromEntries(stamps) } };
}

/** Setting a row to what it was, with a new time of the last change, is no second write. */
export function isMoreThanATouch(change: Change): boolean {
  return !change.before || !change.after || columnsOf(change).some((column) => !isNow(change.after?.[column]));
}

function columnsOf({ before, after }: Change): string[] {
  return Object.keys({ ...before, ...after }).filter((column) => !isDeepStrictEqual(before?.[column], after?.[column]));
}

function isNow(value: unknown): boolean {
  const readings =
    typeof value === 'number'
      ? [value, value * 1_000]
      : DATE_AND_TIME.test(String(value))
        ? [Date.parse(String(value))]
        : [];
  return readings.some((at) => Math.abs(at - Date.now()) < A_DAY_MS);
}
