// The shop's right scripted model, behind OpenAI's Chat Completions on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { Message, Reply } from '../../src/harness/model/chat.ts';
import { packagePath } from '../../src/system/paths.ts';

type WireCall = { id: string; function: { name: string; arguments: string } };
type WireMessage = { role: Message['role']; content: string | null; tool_calls?: WireCall[]; tool_call_id?: string };
export type ModelServer = { environment: Record<string, string>; requests: number; close(): void };

function fromWire({ role, content, tool_calls, tool_call_id }: WireMessage): Message {
  const calls = tool_calls?.map(({ id, function: call }) => ({
    id,
    tool: call.name,
    arguments: JSON.parse(call.arguments),
  }));
  return { role, text: content ?? '', calls, callId: tool_call_id };
}

function toWire({ text, calls }: Reply, position: number): WireMessage {
  const tool_calls = calls?.map((call, index) => ({
    id: `call_${position}_${index}`,
    type: 'function',
    function: { name: call.tool, arguments: JSON.stringify(call.arguments) },
  }));
  return { role: 'assistant', content: text ?? null, tool_calls };
}

export async function serveModel(): Promise<ModelServer> {
  const { default: answer } = await import(packagePath('examples/models/shop/right.mjs'));
  const server = createServer(async (request, response) => {
    const { model, messages } = (await json(request)) as { model: string; messages: WireMessage[] };
    served.requests++;
    const message = toWire(answer({ messages: messages.map(fromWire) }), messages.length);
    const choices = [{ index: 0, message, finish_reason: message.tool_calls ? 'tool_calls' : 'stop' }];
    const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 };
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ object: 'chat.completion', model, choices, usage }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const served: ModelServer = {
    environment: {
      OPENAI_BASE_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
      OPENAI_API_KEY: 'made-up-key',
    },
    requests: 0,
    close: () => server.close().closeAllConnections(),
  };
  return served;
}
