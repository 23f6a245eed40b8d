// The server that an agent takes for its model's provider.
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { messageOf } from '../../system/errors.ts';
import { isRow, type Row } from '../evidence.ts';
import { NO_TRIAL, type Observation, Observer } from './observer.ts';
import { routeOf } from './routes.ts';
import { type Answer, errorAnswer, type Source } from './source.ts';

export type { Observation };

export const MAX_REQUEST_BYTES = 32 * 2 ** 20;
const TOO_LARGE = "The agent's request to its model is larger than the limit of 32 MiB.";
const EVENT_STREAM = { 'content-type': 'text/event-stream; charset=utf-8', 'cache-control': 'no-cache' };

export class ModelProxy {
  #observer: Observer | null = null;
  #leftovers: string[] = [];

  readonly listener: RequestListener = (request, response) => {
    // A request stays with the trial in which it began.
    const observer = this.#observer;
    if (!observer) return send(response, NO_TRIAL);
    serve(observer, request, response).catch((error: unknown) => send(response, observer.refuse(error)));
  };

  /** Starts a trial. The result is kept up to date until it is finished. */
  observe(source: Source): Observation {
    this.finish();
    this.#observer = new Observer(source, this.#leftovers);
    return this.#observer.observation;
  }

  finish(): void {
    this.#leftovers = this.#observer?.finish() ?? this.#leftovers;
    this.#observer = null;
  }
}

async function serve(observer: Observer, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { method = '', url = '', headers } = request;
  const route = routeOf(method, url, 'anthropic-version' in headers);
  if (!route) {
    const message = `Assay does not pass ${method} ${url.split('?')[0]} on to a model's provider.`;
    // Clients look around with GET and HEAD, and carry on if they find nothing.
    const isLookup = method === 'GET' || method === 'HEAD';
    return send(response, isLookup ? errorAnswer(404, 'unknown_route', message) : observer.refuse(message, 404));
  }
  const bytes = await bytesOf(request);
  if (!bytes) return send(response, observer.refuse(TOO_LARGE, 413));
  const body = route.method === 'GET' ? {} : parseBody(bytes);
  const isStreamed = body.stream === true;
  const onEvents = (text: string): void => {
    if (!response.headersSent) response.writeHead(200, EVENT_STREAM);
    response.write(text);
  };
  const isAbandoned = (): boolean => response.destroyed;
  const answer = await observer.answer({ route, body, bytes, headers, isAbandoned, ...(isStreamed && { onEvents }) });

  if (response.headersSent && typeof answer.closing === 'string') response.end(answer.closing);
  else if (isStreamed && route.api && answer.status < 400) {
    const events = answer.closing ?? route.api.streamOf(answer.body, body);
    response.writeHead(200, EVENT_STREAM).end(events);
  } else send(response, answer);
}

/** Null as soon as it is known to be too large. It never settles if the agent hangs up, which leaves nothing to do. */
function bytesOf(request: IncomingMessage): Promise<Buffer | null> {
  return new Promise((resolve) => {
    if (Number(request.headers['content-length']) > MAX_REQUEST_BYTES) return resolve(null);
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > MAX_REQUEST_BYTES) resolve(null);
      else chunks.push(chunk);
    });
    request.on('end', () => resolve(Buffer.concat(chunks)));
  });
}

function parseBody(bytes: Buffer): Row {
  try {
    const body: unknown = JSON.parse(bytes.toString());
    if (isRow(body)) return body;
    throw new Error('it is some other JSON value');
  } catch (error) {
    throw new Error(`The agent's request to its model is not a JSON object: ${messageOf(error)}`);
  }
}

function send(response: ServerResponse, { status, headers, body }: Answer): void {
  // Once a stream has begun, only breaking it tells the client that it is not whole.
  if (response.headersSent) return void response.destroy();
  const text = JSON.stringify(body);
  const length = Buffer.byteLength(text);
  response.writeHead(status, { ...headers, 'content-type': 'application/json', 'content-length': length }).end(text);
}
