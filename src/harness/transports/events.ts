// Cuts what an agent sends into events, whatever carries it.
import type { Readable } from 'node:stream';
import { createParser } from 'eventsource-parser';
import { MAX_REPLY_BYTES, tooLarge } from './limits.ts';

export const FORMATS = ['json', 'text', 'sse', 'ndjson', 'prefixed'] as const;
export type Format = (typeof FORMATS)[number];

/** `value` is `data` as JSON, or undefined if it is not JSON. */
export type Event = { name: string; data: string; value: unknown };

type Chunks = AsyncIterable<string> | string[];

export function eventOf(data: string, name = 'message'): Event {
  return { name, data, value: jsonOrUndefined(data) };
}

export function jsonOrUndefined(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Counts the bytes of one reply. */
export class Meter {
  #bytes = 0;

  add(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > MAX_REPLY_BYTES) throw tooLarge();
  }

  reset(): void {
    this.#bytes = 0;
  }
}

export async function* textOf(stream: Readable, meter = new Meter()): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    meter.add(chunk.length);
    yield decoder.decode(chunk, { stream: true });
  }
}

export async function joined(chunks: Chunks): Promise<string> {
  let text = '';
  for await (const chunk of chunks) text += chunk;
  return text;
}

export async function* linesOf(chunks: Chunks): AsyncGenerator<string> {
  let open = '';
  for await (const chunk of chunks) {
    const lines = chunk.split('\n');
    lines[0] = open + lines[0];
    open = lines.pop() as string;
    yield* lines;
  }
  if (open) yield open;
}

export async function* eventsOf(chunks: Chunks, format: Format): AsyncGenerator<Event> {
  if (format === 'json' || format === 'text') yield eventOf(await joined(chunks));
  else if (format === 'sse') yield* serverSentEvents(chunks);
  else {
    for await (const line of linesOf(chunks)) {
      if (!line.trim()) continue;
      const colon = format === 'prefixed' ? line.indexOf(':') : -1;
      yield colon < 0 ? eventOf(line.trimEnd()) : eventOf(line.slice(colon + 1).trimEnd(), line.slice(0, colon));
    }
  }
}

async function* serverSentEvents(chunks: Chunks): AsyncGenerator<Event> {
  const ready: Event[] = [];
  const parser = createParser({ onEvent: ({ data, event }) => ready.push(eventOf(data, event)) });
  for await (const chunk of chunks) {
    parser.feed(chunk);
    yield* ready.splice(0);
  }
  // Servers often leave out the blank line after their last event.
  parser.feed('\n\n');
  yield* ready;
}
