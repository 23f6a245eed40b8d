// What answers a request to a model: a provider, a script or a recording.
import type { IncomingHttpHeaders } from 'node:http';
import { isRow, type Row } from '../evidence.ts';
import type { Chat, Speaker } from './chat.ts';
import type { Route } from './routes.ts';

export type ModelRequest = {
  speaker: Speaker;
  route: Route;
  /** Empty for a GET. */
  body: Row;
  bytes: Buffer;
  /** Null unless the route is a conversation. */
  chat: Chat | null;
  /** Counts its speaker's requests in the trial. */
  number: number;
  headers?: IncomingHttpHeaders;
  /** Takes the events of a stream as they come. */
  onEvents?(text: string): void;
  /** Whether the asker has hung up. */
  isAbandoned?(): boolean;
};

export type Answer = {
  status: number;
  /** The whole response, as it would be without streaming. */
  body: unknown;
  headers?: Record<string, string>;
  /** If the source streamed: the last events, held back until the calls are noted. */
  closing?: string;
};

export type Source = {
  /** Throws Fault('model') where asking again cannot help. */
  answer(request: ModelRequest): Promise<Answer>;
  /** As "provider/name", for a simulated user or judge that was given none. */
  defaultModel(speaker: Speaker): string;
};

/** In a shape that the clients of all three APIs read. With status 400 none of them retries. */
export function errorAnswer(status: number, code: string, message: string): Answer {
  const type = status < 500 ? 'invalid_request_error' : 'api_error';
  return { status, body: { type: 'error', error: { type, code, message, param: null } } };
}

export function isTransient({ status }: Answer): boolean {
  return status === 408 || status === 409 || status === 429 || status >= 500;
}

export function complaintIn({ status, body }: Answer): string {
  const said = isRow(body) && isRow(body.error) ? body.error.message : undefined;
  return `The model answered with status ${status}: ${String(said ?? JSON.stringify(body)).slice(0, 500)}`;
}
