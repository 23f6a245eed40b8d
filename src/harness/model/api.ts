// What Assay must know of a model API, and the pieces that the APIs share.
import type { Tokens } from '../../agent/adapter.ts';
import { isRow, type Row } from '../evidence.ts';
import type { Chat, IssuedReply, Message } from './chat.ts';

/** What a provider would remember between requests: lists of items, by the id that a later request may cite. */
export type Stored = Map<string, unknown[]>;

/** A response is held as its unstreamed JSON. Streams are put together into that, and made from it. */
export type Api<Request = unknown, Response = unknown, Event = unknown> = {
  chatOf(request: Request, stored: Stored): Chat;
  store?(request: Request, response: Response, stored: Stored): void;
  isResponse(value: Row): boolean;
  replyOf(response: Response): IssuedReply;
  /** Null if the response does not say. */
  tokensOf(response: Response): Tokens | null;
  /** `stem` is unique to the response, for its ids. */
  responseOf(reply: IssuedReply, request: Request, stem: string): Response;
  streamOf(response: Response, request: Request): string;
  /** Whether a client may take this event for the end of the reply. */
  isClosing(event: Event): boolean;
  assemble(events: Event[]): Response;
};

export type Content = string | null | undefined | { type?: string; text?: string; refusal?: string }[];

export function textOf(content: Content): string {
  if (!Array.isArray(content)) return typeof content === 'string' ? content : content ? JSON.stringify(content) : '';
  return content.flatMap((part) => part.text ?? part.refusal ?? []).join('\n');
}

/** A model may write anything here. What is no JSON object is kept, as `unparsed`. */
export function argumentsOf(written: unknown): Row {
  if (isRow(written)) return written;
  try {
    const value: unknown = JSON.parse(String(written || '{}'));
    return isRow(value) ? value : { unparsed: written };
  } catch {
    return { unparsed: written };
  }
}

export function assistantMessage({ text, calls }: IssuedReply): Message {
  return calls.length ? { role: 'assistant', text, calls } : { role: 'assistant', text };
}

export function toolOf(tool: { name: string; description?: string; parameters?: Row }): Chat['tools'][number] {
  return { name: tool.name, description: tool.description ?? '', parameters: tool.parameters ?? {} };
}

/** The only tool of a request that allows no other answer. */
export function forcedToolOf({ tool_choice: choice }: Row, { tools }: Chat): string | undefined {
  const kind = String(isRow(choice) ? choice.type : choice);
  return tools.length === 1 && ['function', 'tool', 'required', 'any'].includes(kind) ? tools[0]?.name : undefined;
}

export function namedEvents(events: (Row & { type: string })[]): string {
  return events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
}

/** OpenAI counts cached tokens as part of the input, and Assay apart from it. */
export function tokensWithin(input = 0, output = 0, cached = 0): Tokens {
  return { input: input - cached, output, cacheRead: cached, cacheWrite: 0 };
}
