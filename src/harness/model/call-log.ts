// Pairs the calls that a model issued with the results that the agent sent back.
import { isDeepStrictEqual } from 'node:util';
import type { SeenCall } from '../evidence.ts';
import type { IssuedCall, Message } from './chat.ts';

type Entry = {
  call: SeenCall;
  /** The request that the model was answering. */
  request: Buffer;
  /** The id does not tell it from another call, as with models that number each reply's calls from 0. */
  isAmbiguous: boolean;
  /** How many calls just like it came before: with a result in the history, and in its own reply. */
  precedents: number;
  twins: number;
  /** The agent sent its request again, so it counts only if a result comes after all. */
  isSuperseded: boolean;
};

/** `echo` is the call as the agent's history has it. */
type Result = { message: Message; echo: IssuedCall | undefined; isLatest: boolean };

export class CallLog {
  /** In the order of issue. It is changed in place. */
  readonly calls: SeenCall[] = [];
  readonly #entries: Entry[] = [];
  #waiting: Entry[] = [];

  hasIssued(id: string): boolean {
    return this.#entries.some(({ call }) => call.id === id);
  }

  noteIssued(calls: IssuedCall[], request: Buffer, history: Message[]): void {
    if (!calls.length && !this.#waiting.length) return;
    for (const entry of this.#waiting) entry.isSuperseded ||= entry.request.equals(request);
    this.#waiting = this.#waiting.filter(
      (entry) => !(entry.isSuperseded && calls.some((call) => isSame(call, entry.call))),
    );
    const results = resultsIn(history);
    for (const [index, call] of calls.entries()) {
      const namesakes = this.#entries.filter((entry) => entry.call.id === call.id);
      for (const namesake of namesakes) namesake.isAmbiguous = true;
      const entry = {
        call: { ...call, result: null, isError: false },
        request,
        isAmbiguous: namesakes.length > 0 || results.has(call.id),
        precedents: (results.get(call.id) ?? []).filter(({ echo }) => isSame(echo, call)).length,
        twins: calls.slice(0, index).filter((other) => isSame(other, call)).length,
        isSuperseded: false,
      };
      this.#entries.push(entry);
      this.#waiting.push(entry);
    }
    this.#publish();
  }

  noteResults(history: Message[], request: Buffer): void {
    if (!this.#waiting.length) return;
    const results = resultsIn(history);
    const taken = new Set<Result>();
    for (const entry of this.#waiting) {
      const result = resultFor(entry, results.get(entry.call.id) ?? []);
      if (!result || taken.has(result) || entry.request.equals(request)) continue;
      taken.add(result);
      entry.call.result = result.message.text;
      entry.call.isError = result.message.isError ?? false;
      entry.isSuperseded = false;
    }
    this.#waiting = this.#waiting.filter(({ call }) => call.result === null);
    this.#publish();
  }

  #publish(): void {
    this.calls.length = 0;
    for (const { call, isSuperseded } of this.#entries) if (!isSuperseded) this.calls.push(call);
  }
}

function resultFor({ call, isAmbiguous, precedents, twins }: Entry, results: Result[]): Result | undefined {
  if (!isAmbiguous) return results[0];
  const alike = results.filter(({ echo }) => isSame(echo, call));
  // An agent that trims its history may have dropped the precedents.
  return alike[precedents + twins] ?? alike.filter(({ isLatest }) => isLatest)[twins];
}

function resultsIn(history: Message[]): Map<string, Result[]> {
  const results = new Map<string, Result[]>();
  const lastSaid = history.findLastIndex(({ role }) => role !== 'tool');
  const unanswered: IssuedCall[] = [];
  for (const [index, message] of history.entries()) {
    if (message.calls) unanswered.unshift(...message.calls);
    if (message.callId === undefined) continue;
    const at = unanswered.findIndex(({ id }) => id === message.callId);
    const [echo] = at < 0 ? [] : unanswered.splice(at, 1);
    const list = results.get(message.callId) ?? [];
    list.push({ message, echo, isLatest: index > lastSaid });
    results.set(message.callId, list);
  }
  return results;
}

function isSame(a: IssuedCall | undefined, b: IssuedCall): boolean {
  return a?.id === b.id && a.tool === b.tool && isDeepStrictEqual(a.arguments, b.arguments);
}
