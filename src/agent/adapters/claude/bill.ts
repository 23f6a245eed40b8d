import type { AgentEvent, Tokens } from '../../adapter.ts';

const KINDS = ['input', 'output', 'cacheRead', 'cacheWrite', 'cacheWriteHour'] as const;
const NONE: Tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/**
 * Counts an invocation's tokens from two accounts of them. Telemetry is exact for each response, but an organisation
 * can send it elsewhere. The stream is always there, but is exact only at the end of a turn. So responses are billed
 * from telemetry, and one more item holds whatever the stream has shown beyond them.
 */
export class Bill {
  #responses = 0;
  #itemised = NONE;
  #earlierTurns = NONE;
  #thisTurn = NONE;
  readonly #provisional = new Map<string, Tokens>();
  #model = '';

  exact(model: string, tokens: Tokens): AgentEvent[] {
    this.#itemised = add(this.#itemised, tokens);
    return [...this.#rest(), { type: 'billed', response: String(++this.#responses), model, tokens }];
  }

  /** A response comes once for each of its blocks, before its output has been counted. */
  begun(response: string, model: string, tokens: Tokens): AgentEvent[] {
    this.#model = model;
    this.#thisTurn = add(this.#thisTurn, excess(tokens, this.#provisional.get(response) ?? NONE));
    this.#provisional.set(response, tokens);
    return this.#rest();
  }

  turnEnded(totals: Tokens[]): AgentEvent[] {
    const unseen = excess(totals.reduce(add, NONE), this.#thisTurn);
    this.#earlierTurns = [this.#thisTurn, unseen].reduce(add, this.#earlierTurns);
    this.#thisTurn = NONE;
    this.#provisional.clear();
    return this.#rest();
  }

  #rest(): AgentEvent[] {
    const tokens = excess(add(this.#earlierTurns, this.#thisTurn), this.#itemised);
    return this.#model ? [{ type: 'billed', response: 'rest', model: this.#model, tokens }] : [];
  }
}

function add(a: Tokens, b: Tokens): Tokens {
  return combine(a, b, (x, y) => x + y);
}

function excess(a: Tokens, b: Tokens): Tokens {
  return combine(a, b, (x, y) => Math.max(0, x - y));
}

function combine(a: Tokens, b: Tokens, operation: (x: number, y: number) => number): Tokens {
  return Object.fromEntries(KINDS.map((kind) => [kind, operation(a[kind] ?? 0, b[kind] ?? 0)])) as Tokens;
}
