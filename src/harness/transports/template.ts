// Fills {{name}} in templates. A value is put in once, after parsing, so nothing in it is ever read as syntax.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { Fields } from '../bundle/contract.ts';
import { isRow } from '../evidence.ts';

const PLACEHOLDER = /\{\{\s*(\.\.\.)?([\w.-]+)\s*\}\}/g;
const WHOLE = new RegExp(`^${PLACEHOLDER.source}$`);
const TURN_NAMES = ['message', 'history', 'messages', 'turn'];
const CALL_NAMES = ['thread', 'uuid'];

export const ValueName = z
  .string()
  .regex(/^[A-Za-z]\w*$/)
  .refine((name) => ![...TURN_NAMES, ...CALL_NAMES].includes(name), 'is the name of a built-in value');

const SHAPES = {
  openai: { user: { role: 'user', content: '{{text}}' }, agent: { role: 'assistant', content: '{{text}}' } },
  ai_sdk: {
    user: { id: '{{uuid}}', role: 'user', parts: [{ type: 'text', text: '{{text}}' }] },
    agent: { id: '{{uuid}}', role: 'assistant', parts: [{ type: 'text', text: '{{text}}' }] },
  },
};

/** The options of every templated transport. */
export const TemplateOptions = z.strictObject({
  history: z
    .union([
      z.enum(['openai', 'ai_sdk']).transform((name) => SHAPES[name]),
      z.strictObject({ user: z.json(), agent: z.json() }),
    ])
    .prefault('openai'),
  /** Constants, and what a captured value is until it has been captured. */
  values: Fields.default({}),
});
type TemplateOptions = z.infer<typeof TemplateOptions>;

/** What one conversation's templates are filled from. */
export class Values {
  readonly #shape: TemplateOptions['history'];
  readonly #messages: unknown[] = [];
  readonly current: Map<string, unknown>;

  constructor({ history, values }: TemplateOptions, thread: string) {
    this.#shape = history;
    this.current = new Map([...Object.entries(values), ['thread', thread], ['uuid', randomUUID()]]);
  }

  userSays(text: string): void {
    const history = [...this.#messages];
    const uuid = this.#remember('user', text);
    const turn = { message: text, history, messages: this.#messages, turn: history.length / 2, uuid };
    for (const [name, value] of Object.entries(turn)) this.current.set(name, value);
  }

  agentSays(text: string): string {
    this.#remember('agent', text);
    return text;
  }

  #remember(role: 'user' | 'agent', text: string): string {
    const uuid = randomUUID();
    this.#messages.push(fill(this.#shape[role], new Map(Object.entries({ text, uuid }))));
    return uuid;
  }
}

type Known = ReadonlyMap<string, unknown>;

/** A string that is one placeholder becomes the value itself, of whatever type. */
export function fill(template: unknown, values: Known): unknown {
  if (typeof template === 'string') {
    const name = WHOLE.exec(template)?.[2];
    return name ? values.get(name) : fillText(template, values);
  }
  if (Array.isArray(template)) {
    const isSpread = (item: unknown): boolean => typeof item === 'string' && Boolean(WHOLE.exec(item)?.[1]);
    return template.flatMap((item) => (isSpread(item) ? (fill(item, values) ?? []) : [fill(item, values)]));
  }
  if (!isRow(template)) return template;
  return Object.fromEntries(Object.entries(template).map(([key, value]) => [key, fill(value, values)]));
}

export function fillText(template: string, values: Known, encode = (text: string): string => text): string {
  return template.replace(PLACEHOLDER, (_, _dots, name: string) => encode(asText(values.get(name))));
}

/** A string template gives text, and any other gives JSON. */
export function fillMessage(template: unknown, values: Known): string {
  return typeof template === 'string' ? fillText(template, values) : JSON.stringify(fill(template, values));
}

export function asText(value: unknown): string {
  return typeof value === 'string' ? value : value == null ? '' : JSON.stringify(value);
}

export function namesIn(template: unknown): string[] {
  return [...(JSON.stringify(template) ?? '').matchAll(PLACEHOLDER)].map((match) => match[2] as string);
}

/** Finds misspelt placeholders, and templates that never send the user's words, before any world is opened. */
export function checkTemplates(
  { history, values }: TemplateOptions,
  templates: { opening: unknown; eachTurn: unknown; captured: string[] },
  context: z.RefinementCtx,
): void {
  const check = (template: unknown, known: string[]): void => {
    for (const name of new Set(namesIn(template).filter((name) => !known.includes(name)))) {
      context.addIssue(`{{${name}}} has no value where it is used; there are ${known.join(', ')}`);
    }
  };
  const always = [...CALL_NAMES, ...Object.keys(values), ...templates.captured];
  check(history, ['text', 'uuid']);
  check(templates.opening, always);
  check(templates.eachTurn, [...TURN_NAMES, ...always]);
  const sent = namesIn(templates.eachTurn);
  if (!sent.includes('message') && !sent.includes('messages')) {
    context.addIssue("nothing sends the user's words: use {{message}} or {{messages}}");
  }
  if ((sent.includes('messages') || sent.includes('history')) && !namesIn(history.user).includes('text')) {
    context.addIssue('history.user must hold {{text}}');
  }
}
