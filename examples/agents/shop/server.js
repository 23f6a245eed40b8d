import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { answer } from './agent.js';

async function route(request) {
  if (request.url === '/health') return [200, { status: 'ok' }];
  if (request.method !== 'POST' || request.url !== '/v1/chat/completions') return [404, { error: 'not found' }];
  const body = await json(request).catch(() => null);
  if (!Array.isArray(body?.messages)) return [400, { error: 'messages must be a list' }];
  const message = { role: 'assistant', content: await answer(body.messages) };
  return [200, { object: 'chat.completion', choices: [{ index: 0, message, finish_reason: 'stop' }] }];
}

createServer(async (request, response) => {
  const [status, body] = await route(request).catch((error) => {
    console.error(error);
    return [500, { error: error.message }];
  });
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}).listen(process.env.PORT ?? 3000, '127.0.0.1');
