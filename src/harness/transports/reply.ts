// Finds the agent's words, and values to keep, among the events of a reply.

import { z } from 'zod';
import { Pattern } from '../bundle/contract.ts';
import { isRow } from '../evidence.ts';
import { Fault } from '../fault.ts';
import type { Event } from './events.ts';
import { excerpt, malformed } from './limits.ts';
import { asText, ValueName } from './template.ts';

const Conditions = z.record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.null()]));
/** An event matches if it meets all the conditions of any one entry. */
const Filter = z.union([Conditions.transform((one) => [one]), z.array(Conditions)]);
type Filter = z.infer<typeof Filter>;

const Picker = z.strictObject({ where: Filter.optional(), path: z.string().optional(), pattern: Pattern.optional() });
type Picker = z.infer<typeof Picker>;

export const Reading = Picker.extend({
  keep: z.enum(['all', 'last']).default('all'),
  join: z.string().default(''),
  until: Filter.optional(),
  error: Filter.default([{ $event: 'error' }, { type: 'error' }]),
  may_be_empty: z.boolean().default(false),
});
export type Reading = z.infer<typeof Reading>;

export const Captures = z
  .record(
    ValueName,
    z.union([
      z.string().transform((path): Picker & { header?: string } => ({ path })),
      Picker.extend({ header: z.string().toLowerCase().optional() }),
    ]),
  )
  .default({});
export type Captures = z.infer<typeof Captures>;

/** Keys and indexes joined by dots. A negative index counts from the end, and `*` takes every item. */
export function valueAt(value: unknown, path: string): unknown {
  let found = [value];
  const steps = path ? path.split('.') : [];
  for (const step of steps) found = found.flatMap((parent) => children(parent, step));
  return steps.includes('*') && found.length ? found : found[0];
}

function children(parent: unknown, step: string): unknown[] {
  if (typeof parent !== 'object' || parent === null) return [];
  if (step === '*') return Object.values(parent);
  const key = Array.isArray(parent) && /^-\d+$/.test(step) ? String(parent.length + Number(step)) : step;
  return Object.hasOwn(parent, key) ? [Reflect.get(parent, key)] : [];
}

/** A string, or a list of parts of which only the text counts. Undefined for anything else. */
export function wordsOf(content: unknown): string | undefined {
  if (typeof content === 'string') return content;
  if (!Array.isArray(content)) return undefined;
  const isText = (part: unknown): boolean => isRow(part) && /text$/.test(String(part.type ?? 'text'));
  const words = content.map((part) => (isText(part) ? part.text : isRow(part) ? undefined : wordsOf(part)));
  return words.filter((part) => typeof part === 'string').join('\n');
}

function fieldOf(event: Event, path: string): unknown {
  return path === '$event' ? event.name : path === '$data' ? event.data : valueAt(event.value, path);
}

function matches(event: Event, filter: Filter): boolean {
  return filter.some((all) => Object.entries(all).every(([path, value]) => (fieldOf(event, path) ?? null) === value));
}

function pick(event: Event, { where, path = '$data', pattern }: Picker): unknown {
  if (where && !matches(event, where)) return undefined;
  const value = fieldOf(event, path);
  if (!pattern || value === undefined) return value;
  const match = new RegExp(pattern, 's').exec(asText(value));
  return match?.[1] ?? match?.[0];
}

export function capture(event: Event, captures: Captures, values: Map<string, unknown>, header?: string): void {
  for (const [name, picker] of Object.entries(captures)) {
    const value = picker.header === header ? pick(event, picker) : undefined;
    if (value != null) values.set(name, value);
  }
}

/** Gathers one reply. */
export class Gatherer {
  readonly #reading: Reading;
  #pieces: string[] = [];
  #seen = '';
  #isEnded = false;

  constructor(reading: Reading) {
    this.#reading = reading;
  }

  /** Whether the event ends the reply. Where nothing else would, on a line that stays open, the first words do. */
  add(event: Event, staysOpen = false): boolean {
    const { error, until, keep } = this.#reading;
    if (matches(event, error)) {
      throw new Fault('agent', 'agent_error', `The agent reported an error: ${excerpt(event.data)}`);
    }
    this.#seen = excerpt(this.#seen ? `${this.#seen} ${event.data}` : event.data);
    this.#isEnded = until !== undefined && matches(event, until);
    const isMarker = event.data === '[DONE]' || (this.#isEnded && !this.#reading.path);
    const words = isMarker ? undefined : wordsOf(pick(event, this.#reading));
    if (words !== undefined && keep === 'last') this.#pieces = [words];
    else if (words !== undefined) this.#pieces.push(words);
    return this.#isEnded || (staysOpen && !until && words !== undefined);
  }

  /** For a timeout's message, since a filter that fits nothing looks like silence. */
  hint(): string {
    return this.#seen ? `. It sent: ${this.#seen}` : '';
  }

  text(): string {
    const { until, may_be_empty, join, path } = this.#reading;
    if (until && !this.#isEnded) throw malformed('ended before the event in reply.until', this.#seen);
    if (!this.#pieces.length && !may_be_empty) throw malformed(`has no text${path ? ` at ${path}` : ''}`, this.#seen);
    return this.#pieces.join(join);
  }
}

/** Without a path, JSON would pass whole for the agent's words. */
export function checkReading({ format, path }: Reading & { format: string }, context: z.RefinementCtx): void {
  if (path === undefined && format !== 'text' && format !== 'sse') {
    context.addIssue(`reply.path must say where the text is in a ${format} reply ("" for the value itself)`);
  }
}
