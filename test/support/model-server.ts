// Stands in for a model's API on loopback. Everything else in the tests that use it is real.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import type { Tokens } from '../../src/agent/adapter.ts';

export type Move =
  /** `timeoutMs` is a limit that the model itself chooses. */
  | { bash: string; timeoutMs?: number }
  | { say: string }
  /** A tool of the MCP server "assay". */
  | { mcp: string; input: object }
  /** Any tool, by the CLI's own name. */
  | { tool: string; input: object }
  /** Starts a subagent with this prompt, and waits for it. */
  | { subagent: string }
  /** A reply that stops at the output limit. */
  | { cut: true }
  | { status: number; error?: object; headers?: object }
  | { quota: true }
  | { hang: true };

/** `result` is that of the last tool call; `request` is all that the model was sent. */
export type Seen = { result: string; request: string; headers: object };
export type Script = (Move | ((seen: Seen) => Move | Promise<Move>))[];
export type Machine = { root: string; env: Record<string, string> };

/** How one CLI is installed, and how its model speaks. */
export type Dialect = {
  cli: string;
  /** A model that the CLI takes, and whose price is known. */
  model: string;
  /** Why it cannot be run here, if so. */
  missing?: string;
  install(machine: Machine, url: string): void | Promise<void>;
  isModelRequest(url: string): boolean;
  /** The text of one tool call's result; empty if the request does not have it. */
  resultIn(body, callId: string): string;
  /** A move that this CLI needs before the script can go on, such as polling a command. */
  interject?(body): Move | null;
  answer(move: Move, callId: string, body): { status: number; headers?: object; body: string; tokens: Tokens | null };
};

/** Request N gets step N; after the last, the model only says "done". */
export async function scriptModel(dialect: Dialect, machine: Machine, script: Script) {
  const model = { seen: [] as Seen[], billed: 0, bills: [] as Tokens[], url: '' };
  const calls: string[] = [];
  const server = createServer(async (request, response) => {
    if (!dialect.isModelRequest(request.url ?? '')) return response.writeHead(404).end();
    const body = await json(request).catch(() => null);
    if (!body) return response.writeHead(400).end();
    let move = dialect.interject?.(body);
    if (!move) {
      const result = calls.map((id) => dialect.resultIn(body, id)).findLast(Boolean) ?? '';
      const seen = { result, request: JSON.stringify(body), headers: request.headers };
      const step = script[model.seen.push(seen) - 1] ?? { say: 'done' };
      move = typeof step === 'function' ? await step(seen) : step;
    }
    if ('hang' in move) return;
    calls.push(`call_${(server.address() as AddressInfo)?.port}_${calls.length}`);
    const { status, headers, body: text, tokens } = dialect.answer(move, calls.at(-1), body);
    if (tokens) {
      model.bills.push(tokens);
      model.billed += tokens.input + tokens.output + tokens.cacheRead + tokens.cacheWrite;
    }
    response.writeHead(status, {
      'content-type': status === 200 ? 'text/event-stream' : 'application/json',
      ...headers,
    });
    response.end(text);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  model.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  await dialect.install(machine, model.url);
  return model;
}

export function serverSentEvents(events: { type: string }[]) {
  return events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
}
