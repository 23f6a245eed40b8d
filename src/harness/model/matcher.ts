// Tells whether a request is a recorded one, but for what was declared volatile.
import type { WorldPlan } from '../bundle/world-plan.ts';
import { isRow, type Row } from '../evidence.ts';
import type { Difference } from './difference.ts';
import type { Path } from './edits.ts';
import { looksLikeJson, Substitutions } from './substitutions.ts';

export type Volatile = WorldPlan['model']['volatile'];

/** One walk over two requests. `pairs` are the volatile values, as recorded and as they are now. */
type Comparison = { path: Path; differences: Difference[]; most: number; pairs: [string, string][] };

/** A text, and what the patterns took out of it. */
type Masked = { text: string; values: string[] };

const MAX_DIFFERENCES = 1_000;
/** Stands where a pattern matched. */
const MASK = '<volatile>';
const STRING_OR_LONG_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?[\d.]{16,}(?:e[+-]?\d+)?/gi;

export class Matcher {
  readonly #fields: string[][];
  readonly #patterns: RegExp[];
  readonly #substitutions = new Substitutions();

  constructor(volatile: Volatile) {
    this.#fields = volatile.flatMap((rule) => ('field' in rule ? [rule.field.match(/[^.[\]]+/g) ?? [rule.field]] : []));
    this.#patterns = volatile.flatMap((rule) => ('pattern' in rule ? new RegExp(rule.pattern, 'g') : []));
  }

  /** If they match, it also learns this run's volatile values. */
  accept(recorded: Row, request: Row): boolean {
    const { differences, pairs } = this.#compared(recorded, request, 1);
    if (differences.length) return false;
    this.#substitutions.learn(pairs);
    return true;
  }

  differences(recorded: Row, request: Row): Difference[] {
    return this.#compared(recorded, request, MAX_DIFFERENCES).differences;
  }

  /** A recorded response, with this run's volatile values. */
  refreshed(response: unknown): unknown {
    return this.#substitutions.inResponse(response);
  }

  #compared(recorded: Row, request: Row, most: number): Comparison {
    const comparison = { path: [], differences: [], most, pairs: [] };
    this.#compare(recorded, request, comparison);
    return comparison;
  }

  #compare(was: unknown, now: unknown, comparison: Comparison): void {
    const { path, differences, most, pairs } = comparison;
    if (was === now) return;
    if (this.#isVolatile(path)) return void pairs.push(...pairsIn(was, now));
    if (typeof was === 'string' && typeof now === 'string') return void this.#compareTexts(was, now, comparison);
    if (typeof was === 'number' && typeof now === 'number' && this.#substitutions.inText(`${was}`) === `${now}`) return;
    const steps = stepsInto(was, now);
    if (!steps) return void differences.push({ path: [...path], was, now });
    for (const step of steps) {
      if (differences.length >= most) return;
      path.push(step);
      this.#compare(partOf(was, step), partOf(now, step), comparison);
      path.pop();
    }
  }

  #compareTexts(was: string, now: string, comparison: Comparison): void {
    const [old, fresh] = [this.#masked(was), this.#masked(now)];
    if (agree(old, fresh)) return void comparison.pairs.push(...pairsIn(old.values, fresh.values));
    // Tools' results and arguments are JSON within text, and have fields of their own.
    const oldJson = jsonIn(was);
    const freshJson = oldJson && jsonIn(now);
    if (freshJson) return void this.#compare(oldJson, freshJson, comparison);
    const expected = this.#masked(this.#substitutions.inText(was));
    if (agree(expected, fresh)) comparison.pairs.push(...pairsIn(old.values, fresh.values));
    else comparison.differences.push({ path: [...comparison.path], was: expected.text, now: fresh.text });
  }

  #masked(text: string): Masked {
    const values: string[] = [];
    const mask = (value: string): string => (value && values.push(value) ? MASK : '');
    return { text: this.#patterns.reduce((rest, pattern) => rest.replace(pattern, mask), text), values };
  }

  /** A field names the end of a path. */
  #isVolatile(path: Path): boolean {
    return this.#fields.some((field) => {
      const start = path.length - field.length;
      return start >= 0 && field.every((name, index) => name === '*' || name === String(path[start + index]));
    });
  }
}

function agree(a: Masked, b: Masked): boolean {
  return a.text === b.text && a.values.length === b.values.length;
}

/** Null unless both are lists or both are objects. */
function stepsInto(was: unknown, now: unknown): Iterable<string | number> | null {
  if (Array.isArray(was) && Array.isArray(now)) return (was.length > now.length ? was : now).keys();
  if (!isRow(was) || !isRow(now)) return null;
  return Object.keys(was).concat(Object.keys(now).filter((key) => !Object.hasOwn(was, key)));
}

function partOf(whole: unknown, step: string | number): unknown {
  return Object.hasOwn(whole as Row, step) ? (whole as Row)[step] : undefined;
}

function pairsIn(was: unknown, now: unknown): [string, string][] {
  const isValue = (value: unknown): boolean => typeof value === 'string' || typeof value === 'number';
  if (isValue(was) && isValue(now)) return [[String(was), String(now)]];
  return [...(stepsInto(was, now) ?? [])].flatMap((step) => pairsIn(partOf(was, step), partOf(now, step)));
}

/** Long numbers are read as text, since two of them may be the same double. */
function jsonIn(text: string): unknown {
  if (!looksLikeJson(text)) return null;
  try {
    return JSON.parse(text.replace(STRING_OR_LONG_NUMBER, (token) => (token.startsWith('"') ? token : `"${token}"`)));
  } catch {
    return null;
  }
}
