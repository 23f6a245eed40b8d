// How one request differs from an earlier one, so that a recording need not repeat a conversation's history.

import { isDeepStrictEqual as isEqual } from 'node:util';
import { isRow } from '../evidence.ts';

export type Path = (string | number)[];

/**
 * With `from`, it splices the list or text at `at`. Otherwise it sets that place, or removes it if there is no `set`.
 * Edits apply one after another.
 */
export type Edit = { at: Path; set?: unknown; from?: number; cut?: number; add?: unknown[] | string };

const LEAST_SPLICED_TEXT = 200;
const ANCHOR_LENGTH = 40;
/** How far to look for an item that has moved. */
const MAX_SHIFT = 64;

export function editsBetween(old: unknown, now: unknown, at: Path = []): Edit[] {
  if (isEqual(old, now)) return [];
  if (Array.isArray(old) && Array.isArray(now)) return listEdits(old, now, at);
  if (typeof old === 'string' && typeof now === 'string' && now.length >= LEAST_SPLICED_TEXT)
    return textEdits(old, now, at, 0);
  if (!isRow(old) || !isRow(now)) return [{ at, set: now }];
  const removed = Object.keys(old).filter((key) => !Object.hasOwn(now, key));
  const changed = Object.keys(now).flatMap((key) =>
    Object.hasOwn(old, key) ? editsBetween(old[key], now[key], [...at, key]) : { at: [...at, key], set: now[key] },
  );
  return [...removed.map((key) => ({ at: [...at, key] })), ...changed];
}

/** Leaves `value` as it is, and shares with it whatever has not changed. Throws if an edit does not fit. */
export function edited(value: unknown, edit: Edit, depth = 0): unknown {
  const { at, set, from, cut = 0, add = [] } = edit;
  const step = at[depth];
  if (step === undefined && from === undefined) return set;
  if (step === undefined && from !== undefined) {
    if (typeof value === 'string' && from + cut <= value.length)
      return value.slice(0, from) + add + value.slice(from + cut);
    if (Array.isArray(value) && from + cut <= value.length)
      return value.slice(0, from).concat(add, value.slice(from + cut));
  } else if (Array.isArray(value) && typeof step === 'number' && step < value.length) {
    return value.with(step, edited(value[step], edit, depth + 1));
  } else if (isRow(value) && typeof step === 'string') {
    const { [step]: old, ...others } = value;
    const now = edited(old, edit, depth + 1);
    return now === undefined ? others : { ...value, [step]: now };
  }
  throw new Error(`the edit at ${JSON.stringify(at)} does not fit the request that it follows`);
}

export function sizeOf(value: unknown): number {
  return JSON.stringify(value).length;
}

function listEdits(old: unknown[], now: unknown[], at: Path): Edit[] {
  const edits: Edit[] = [];
  const distanceTo = (item: unknown, list: unknown[], start: number): number =>
    list.slice(start, start + MAX_SHIFT).findIndex((other) => isEqual(other, item));
  let [read, from] = [0, 0];
  while (read < old.length && from < now.length) {
    const dropped = distanceTo(now[from], old, read);
    const inserted = dropped === 0 ? 0 : distanceTo(old[read], now, from);
    // Items repeat, such as a user's "yes", so a shift counts only if the next item agrees with it.
    const holds = (inOld: number, inNow: number): boolean =>
      inOld + 1 >= old.length || isEqual(old[inOld + 1], now[inNow + 1]);
    if (dropped > 0 && holds(read + dropped, from)) {
      edits.push({ at, from, cut: dropped });
      read += dropped;
    } else if (inserted > 0 && holds(read, from + inserted)) {
      edits.push({ at, from, add: now.slice(from, from + inserted) });
      from += inserted;
    } else if (dropped !== 0) {
      const [within, whole] = [
        editsBetween(old[read], now[from], [...at, from]),
        { at: [...at, from], set: now[from] },
      ];
      edits.push(...(sizeOf(within) < sizeOf(whole) ? within : [whole]));
    }
    [read, from] = [read + 1, from + 1];
  }
  const [cut, add] = [old.length - read, now.slice(from)];
  return cut || add.length ? [...edits, { at, from, ...(cut && { cut }), ...(add.length && { add }) }] : edits;
}

function textEdits(old: string, now: string, at: Path, offset: number): Edit[] {
  const most = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === now[head]) head++;
  while (head + tail < most && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  const [gone, add] = [old.slice(head, old.length - tail), now.slice(head, now.length - tail)];
  const from = offset + head;
  if (!gone && !add) return [];
  // A prompt may change at both ends, with the time above and a transcript below.
  const middle = gone.length >> 1;
  const found = gone.length < LEAST_SPLICED_TEXT ? -1 : add.indexOf(gone.slice(middle, middle + ANCHOR_LENGTH));
  if (found < 0) return [{ at, from, ...(gone && { cut: gone.length }), add }];
  return [
    ...textEdits(gone.slice(0, middle), add.slice(0, found), at, from),
    ...textEdits(gone.slice(middle), add.slice(found), at, from + found),
  ];
}
