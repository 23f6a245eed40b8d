// Puts this run's ids and dates where a recorded response echoes those of the run that was recorded.
import { isRow } from '../evidence.ts';

/** A shorter value, such as 1, turns up by chance. */
const LEAST_LENGTH = 4;
/** The provider made these, and they echo nothing. */
const NOT_ECHOES = new Set(['model', 'role', 'type', 'object', 'signature', 'encrypted_content']);

export class Substitutions {
  readonly #values = new Map<string, string>();
  #pattern: RegExp | null = null;

  learn(pairs: [was: string, now: string][]): void {
    for (const [was, now] of pairs) {
      if (was === now || was.length < LEAST_LENGTH || this.#values.get(was) === now) continue;
      this.#values.set(was, now).set(escaped(was), now);
      this.#pattern = null;
    }
  }

  inText(text: string): string {
    if (!this.#values.size) return text;
    this.#pattern ??= new RegExp(
      [...this.#values.keys()]
        .sort((a, b) => b.length - a.length)
        .map(wholly)
        .join('|'),
      'g',
    );
    // A call's arguments are JSON within text, and must stay so.
    const spelt = looksLikeJson(text) ? escaped : String;
    return text.replace(this.#pattern, (was) => spelt(this.#values.get(was) ?? was));
  }

  /** Only within a call's `input` can a number, or a field with any name, be an echo. */
  inResponse(value: unknown, isInput = false): unknown {
    if (!this.#values.size) return value;
    if (typeof value === 'string') return this.inText(value);
    if (typeof value === 'number' && isInput) {
      const now = Number(this.#values.get(String(value)));
      return Number.isFinite(now) ? now : value;
    }
    if (Array.isArray(value)) return value.map((item) => this.inResponse(item, isInput));
    if (!isRow(value)) return value;
    const fields = Object.entries(value).map(([key, part]) => [
      key,
      !isInput && NOT_ECHOES.has(key) ? part : this.inResponse(part, isInput || key === 'input'),
    ]);
    return Object.fromEntries(fields);
  }
}

export function looksLikeJson(text: string): boolean {
  return /^\s*[[{]/.test(text);
}

function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

/** Not as part of a longer word or number. It may follow an escape such as \n, and a date may begin a time. */
function wholly(value: string): string {
  const literal = value.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const before = /^[\da-z]/i.test(value) ? String.raw`(?<!(?<!\\)[\da-zA-Z])` : '';
  const after = /[\da-z]$/i.test(value) ? String.raw`(?=T\d\d:|[^\da-zA-Z]|$)` : '';
  return before + literal + after;
}
