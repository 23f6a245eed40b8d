// Stands in for the Anthropic API on loopback. Everything else in the tests that use it is real.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname } from 'node:path';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { packagePath } from '../../src/system/paths.ts';
import type { Sandbox } from './sandbox.ts';

export type Move = { bash: string } | { say: string } | { status: number } | { hang: true };
/** `result` is that of the last tool call; `request` is all that the model was sent. */
export type Seen = { result: string; request: string };

const USAGE = { input_tokens: 100, cache_read_input_tokens: 30, cache_creation_input_tokens: 7 };
const OUTPUT_TOKENS = 20;
const CLAUDE = packagePath(`node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`);

/** Request N gets step N; after the last, the model only says "done". */
export async function scriptModel(sandbox: Sandbox, script: (Move | ((seen: Seen) => Move))[]) {
  const model = { seen: [] as Seen[], billed: 0 };
  const server = createServer(async (request, response) => {
    if (!request.url?.startsWith('/v1/messages?')) return response.writeHead(404).end();
    const body = (await json(request)) as { model: string; messages: { content: unknown }[] };
    const index = model.seen.length;
    const blocks = body.messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
    const result = blocks.find((block) => block.tool_use_id === `toolu_${index - 1}`)?.content ?? '';
    const seen = {
      result: typeof result === 'string' ? result : JSON.stringify(result),
      request: JSON.stringify(body),
    };
    model.seen.push(seen);
    const step = script[index] ?? { say: 'done' };
    const move = typeof step === 'function' ? step(seen) : step;
    if ('hang' in move) return;
    if ('status' in move) {
      const type = { 401: 'authentication_error', 429: 'rate_limit_error' }[move.status];
      const error = JSON.stringify({ type: 'error', error: { type, message: 'scripted' } });
      return response.writeHead(move.status, { 'content-type': 'application/json' }).end(error);
    }
    model.billed += Object.values(USAGE).reduce((a, b) => a + b) + OUTPUT_TOKENS;
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    response.end(
      eventsOf(move, index, body.model)
        .map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`)
        .join(''),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());

  Object.assign(sandbox.env, {
    PATH: `${dirname(CLAUDE)}:${sandbox.env.PATH}`,
    ANTHROPIC_BASE_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    ANTHROPIC_API_KEY: 'made-up-key',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    DISABLE_TELEMETRY: '1',
  });
  return model;
}

function eventsOf(move: { bash: string } | { say: string }, index: number, model: string) {
  const [content_block, delta] =
    'bash' in move
      ? [
          { type: 'tool_use', id: `toolu_${index}`, name: 'Bash', input: {} },
          { type: 'input_json_delta', partial_json: JSON.stringify({ command: move.bash }) },
        ]
      : [
          { type: 'text', text: '' },
          { type: 'text_delta', text: move.say },
        ];
  const message = {
    id: `msg_${index}`,
    type: 'message',
    role: 'assistant',
    model,
    content: [],
    usage: { ...USAGE, output_tokens: 1 },
  };
  return [
    { type: 'message_start', message },
    { type: 'content_block_start', index: 0, content_block },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    {
      type: 'message_delta',
      delta: { stop_reason: 'bash' in move ? 'tool_use' : 'end_turn' },
      usage: { output_tokens: OUTPUT_TOKENS },
    },
    { type: 'message_stop' },
  ];
}
