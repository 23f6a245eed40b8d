import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { build } from 'esbuild';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { asking } from '../../src/harness/model/ask.ts';
import { hasKey } from '../../src/harness/model/live.ts';
import { recording, replaying } from '../../src/harness/model/recording.ts';
import { tempFolder } from '../support/folders.ts';
import {
  AGENT_KEY,
  AGENTS,
  anthropic,
  completion,
  listen,
  OPERATOR_KEY,
  openai,
  provider,
  saying,
  trial,
} from '../support/model-clients.ts';

const sse = (events) =>
  events
    .map(
      (event) =>
        `${event.type ? `event: ${event.type}\r\n` : ''}data: ${event === 'done' ? '[DONE]' : JSON.stringify(event)}\r\n\r\n`,
    )
    .join('');
const beginStream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
const chunk = (delta, finish_reason = null) => ({
  id: 'c',
  model: 'm-1',
  choices: [{ index: 0, delta, finish_reason }],
});
const piece = (index, id, name, text) =>
  chunk({ tool_calls: [{ index, id, type: id && 'function', function: { name, arguments: text } }] });
const chatEnd = (reason) => [
  chunk({}, reason),
  {
    id: 'c',
    choices: [],
    usage: { prompt_tokens: 100, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 60 } },
  },
  'done',
];

function responsesStream(id, items) {
  const usage = { input_tokens: 100, output_tokens: 7, input_tokens_details: { cached_tokens: 60 } };
  const response = { id, object: 'response', model: 'm-1', output: [] };
  return [
    { type: 'response.created', response },
    ...items.flatMap((item, output_index) =>
      ['added', 'done'].map((step) => ({ type: `response.output_item.${step}`, output_index, item })),
    ),
    { type: 'response.completed', response: { ...response, status: 'completed', output: items, usage } },
  ];
}

function messagesStream(stop_reason, ...blocks) {
  const usage = { input_tokens: 40, cache_read_input_tokens: 60, output_tokens: 1 };
  return [
    {
      type: 'message_start',
      message: { id: 'msg', type: 'message', role: 'assistant', model: 'm-1', content: [], usage },
    },
    { type: 'ping' },
    ...blocks.flatMap(([content_block, ...deltas], index) => [
      { type: 'content_block_start', index, content_block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason }, usage: { input_tokens: null, output_tokens: 7 } },
    { type: 'message_stop' },
  ];
}

const functionCall = (order) => ({
  type: 'function_call',
  id: `fc_${order}`,
  call_id: order,
  name: 'lookup',
  arguments: `{"order":"${order}"}`,
});
const toolUse = (order) => [
  { type: 'tool_use', id: order, name: 'lookup', input: {} },
  ...['', '{"ord', `er":"${order}"}`].map((partial_json) => ({ type: 'input_json_delta', partial_json })),
];
const STREAMS = {
  chat: [
    [
      chunk({ role: 'assistant', content: null }),
      piece(0, 'A', 'lookup', ''),
      piece(1, 'B', 'lookup', '{"order"'),
      piece(0, undefined, undefined, '{"order":"A"}'),
      piece(1, undefined, undefined, ':"B"}'),
      ...chatEnd('tool_calls'),
    ],
    [chunk({ role: 'assistant', content: 'Ship' }), chunk({ content: 'ped ✓' }), ...chatEnd('stop')],
  ],
  responses: [
    responsesStream('r1', [
      { type: 'reasoning', id: 'rs', summary: [{ type: 'summary_text', text: 'Two.' }], encrypted_content: 'xyz' },
      functionCall('A'),
      functionCall('B'),
    ]),
    responsesStream('r2', [
      {
        type: 'message',
        id: 'm',
        role: 'assistant',
        content: [{ type: 'output_text', text: 'Shipped ✓', annotations: [] }],
      },
    ]),
  ],
  messages: [
    messagesStream(
      'tool_use',
      [
        { type: 'thinking', thinking: '', signature: '' },
        ...['Two ', 'orders.'].map((thinking) => ({ type: 'thinking_delta', thinking })),
        { type: 'signature_delta', signature: 'xyz' },
      ],
      toolUse('A'),
      toolUse('B'),
    ),
    messagesStream('end_turn', [
      { type: 'text', text: '' },
      ...['Ship', 'ped ✓'].map((text) => ({ type: 'text_delta', text })),
    ]),
  ],
};
const PATHS = { chat: '/gateway/v1/chat/completions', responses: '/gateway/v1/responses', messages: '/v1/messages' };

test.each(Object.keys(AGENTS))('a stream of %s is observed, billed, recorded and replayed', async (name) => {
  const [api] = name.split(' ');
  const { source, received, bills } = await provider(async (response, _, number) => {
    const bytes = Buffer.from(sse(STREAMS[api][number - 1]));
    // It parts in the middle of a character, where there is one.
    const middle = bytes.indexOf('✓') + 1;
    await new Promise((resolve) =>
      beginStream(response).write(bytes.subarray(0, middle), () => setTimeout(resolve, 5)),
    );
    response.end(bytes.subarray(middle));
  });
  const recorder = recording(source, 'live');
  const first = await trial(recorder.source);
  expect(await AGENTS[name](first.url, true)).toBe('Shipped ✓');
  expect(first.seen.calls).toMatchObject(
    ['A', 'B'].map((id) => ({ id, arguments: { order: id }, result: `order ${id} has shipped` })),
  );
  expect(bills).toMatchObject(Array(2).fill({ model: 'm-1', input: 40, cacheRead: 60, output: 7 }));
  expect(received[0].path).toBe(PATHS[api]);
  expect(JSON.stringify(received[0].headers)).toContain(OPERATOR_KEY);
  expect(JSON.stringify(received)).not.toContain(AGENT_KEY);

  const path = join(tempFolder(), 'a.jsonl');
  await recorder.save(path);
  const again = await trial(await replaying(path, []));
  expect(await AGENTS[name](again.url, true)).toBe('Shipped ✓');
  expect(again.seen).toEqual(first.seen);
  expect(received.length).toBe(2);
});

test.each([0, undefined])('calls that are all streamed with the index %s stay apart', async (index) => {
  const pieces = ['A', 'B'].flatMap((id) => [
    piece(index, id, 'lookup', '{"order":'),
    piece(index, undefined, undefined, `"${id}"}`),
  ]);
  const { source } = await provider((response) => beginStream(response).end(sse([...pieces, 'done'])));
  const { url, seen } = await trial(source);
  for await (const _ of await openai(url).chat.completions.create(saying('hi', { stream: true })));
  expect(seen.calls.map((call) => call.arguments)).toEqual([{ order: 'A' }, { order: 'B' }]);
});

test('a stream comes through as it is written, without the usage that only Assay asked for', async () => {
  let upstream = null;
  const { source, received, bills } = await provider((response) => {
    upstream = beginStream(response);
    response.write(sse([chunk({ content: 'first' })]));
  });
  const { url } = await trial(source);
  const deltas = [];
  for await (const { choices } of await openai(url).chat.completions.create(saying('hi', { stream: true }))) {
    if (deltas.push(choices[0].delta) === 1) upstream.end(sse(chatEnd('stop')));
  }
  expect(deltas).toEqual([{ content: 'first' }, {}]);
  expect(received[0].body.stream_options).toEqual({ include_usage: true });
  expect(bills).toMatchObject([{ output: 7 }]);
});

test.each([
  ['ends early', (response) => response.end()],
  ['breaks', (response) => response.destroy()],
  ['has an error', (response) => response.end(sse([{ error: { message: `busy ${OPERATOR_KEY}` } }, 'done']))],
])('a stream that %s fails, and is billed by estimate', async (_, end) => {
  const { source, bills } = await provider((response) =>
    beginStream(response).write(sse([chunk({ role: 'assistant', content: 'a' })]), () => end(response)),
  );
  const { url, seen } = await trial(source);
  await expect(
    openai(url).withOptions({ maxRetries: 0 }).chat.completions.stream(saying('hi')).done(),
  ).rejects.toThrow();
  expect(seen.failure).toMatchObject({ code: 'model_failed', message: expect.not.stringContaining(OPERATOR_KEY) });
  expect(bills[0].input * bills[0].output).toBeGreaterThan(0);
});

const busy = (response, status = 429) =>
  response.writeHead(status, { 'retry-after-ms': '1', 'retry-after': '0' }).end('{"error":{"message":"busy"}}');

test('errors that a retry gets past are no failure, and are not recorded', async () => {
  const { source, bills } = await provider((response, _, number) =>
    number < 3 ? busy(response, [429, 503][number - 1]) : completion({ content: 'ok' }),
  );
  const recorder = recording(source, 'live');
  const { url, seen } = await trial(recorder.source);
  expect(await AGENTS.chat(url, false)).toBe('ok');
  expect(seen.failure).toBeNull();
  expect(bills.length).toBe(1);
  const path = join(tempFolder(), 'a.jsonl');
  await recorder.save(path);
  expect(readFileSync(path, 'utf8')).not.toContain('busy');
});

test('an error stands though another question is answered, until some model answers that one', async () => {
  const { source } = await provider((response, { model }) =>
    model === 'm' ? busy(response) : completion({ content: 'ok' }),
  );
  const recorder = recording(source, 'live');
  const path = join(tempFolder(), 'a.jsonl');
  async function fallBack({ post, seen }) {
    await post(saying('hi'));
    await post(saying('hi'));
    await post(saying('something else', { model: 'spare' }));
    expect(seen.failure).toEqual({
      owner: 'model',
      code: 'model_failed',
      message: 'The model answered with status 429: busy',
    });
    await post(saying('hi', { model: 'spare' }));
    expect(seen.failure).toBeNull();
  }
  await fallBack(await trial(recorder.source));
  await recorder.save(path);
  await fallBack(await trial(await replaying(path, [])));
});

test('a reply that the agent gave up on is billed, but neither observed nor replayed', async () => {
  const hangUp = new AbortController();
  const calling = (id) => completion({ tool_calls: [{ id, function: { name: 'lookup', arguments: '{' } }] });
  const waiting = [];
  const { source, bills } = await provider((_, __, number) => {
    hangUp.abort();
    return number === 1 ? new Promise((resolve) => waiting.push(resolve)) : calling('kept');
  });
  const recorder = recording(source, 'live');
  const { post, seen } = await trial(recorder.source);
  await expect(post(saying('hi'), undefined, { signal: hangUp.signal })).rejects.toThrow();
  await post(saying('hi'));
  waiting[0](calling('lost'));
  const path = join(tempFolder(), 'a.jsonl');
  await recorder.save(path);
  expect(seen.calls).toMatchObject([{ id: 'kept', arguments: { unparsed: '{' } }]);
  expect(bills.length).toBe(2);
  expect(readFileSync(path, 'utf8')).not.toContain('lost');
});

test.each([
  [200, JSON.stringify(completion({ content: OPERATOR_KEY, [OPERATOR_KEY]: 1 })).replaceAll('-', '\\u002d')],
  [200, `<html>${OPERATOR_KEY}`],
  [400, JSON.stringify({ error: { message: OPERATOR_KEY } })],
  [401, JSON.stringify({ error: { message: 'Incorrect key: sk-ma***0123456789' } })],
  [500, OPERATOR_KEY],
])('a key that the provider echoes goes no further (%s)', async (status, text) => {
  const { source } = await provider((response) =>
    response.writeHead(status, { 'x-echo': OPERATOR_KEY, 'retry-after': OPERATOR_KEY }).end(text),
  );
  const recorder = recording(source, 'live');
  const { url, seen } = await trial(recorder.source);
  const response = await fetch(`${url}/chat/completions`, {
    method: 'POST',
    body: JSON.stringify(saying(OPERATOR_KEY)),
  });
  const path = join(tempFolder(), 'a.jsonl');
  await recorder.save(path);
  expect(
    JSON.stringify([[...response.headers], await response.json(), seen, readFileSync(path, 'utf8')]),
  ).not.toContain('0123456789');
});

test('a redirect is not followed, by Assay or by the agent', async () => {
  const { source, received } = await provider((response) => response.writeHead(307, { location: '/elsewhere' }).end());
  const { url, seen } = await trial(source);
  await expect(AGENTS.messages(url, false)).rejects.toThrow('redirects');
  expect([received.length, seen.failure.code]).toEqual([1, 'model_failed']);
});

test("the operator's key serves for no other route", async () => {
  const { source, received } = await provider(() => ({}));
  const { url, seen } = await trial(source);
  await expect(openai(url).files.list()).rejects.toThrow('does not pass GET /files');
  await expect(openai(url).models.delete('mine')).rejects.toThrow('does not pass DELETE');
  expect([received, seen.failure.code]).toEqual([[], 'model_failed']);
});

test('embeddings, models and token counts are forwarded and replayed as they are', async () => {
  const body = { data: [{ id: 'x', embedding: [0.5] }], input_tokens: 3, usage: { prompt_tokens: 3 } };
  const { source, received, bills } = await provider(() => body);
  const use = async ({ url }) => [
    await openai(url).embeddings.create({ model: 'e', input: 'x', encoding_format: 'float' }),
    (await openai(url).models.list()).data,
    (await anthropic(url).models.list({ limit: 5 })).data,
    await anthropic(url).messages.countTokens(saying('hi')),
  ];
  const recorder = recording(source, 'live');
  const answers = await use(await trial(recorder.source));
  expect(answers).toEqual([body, body.data, body.data, body]);
  expect(received.map(({ path }) => path)).toEqual([
    '/gateway/v1/embeddings',
    '/gateway/v1/models',
    '/v1/models?limit=5',
    '/v1/messages/count_tokens',
  ]);
  expect(bills).toMatchObject([{ model: 'e', input: 3, output: 0 }]);
  const path = join(tempFolder(), 'a.jsonl');
  await recorder.save(path);
  expect(await use(await trial(await replaying(path, [])))).toEqual(answers);
});

test("the operator's HTTP proxy is used", async () => {
  const tunnels = [];
  const { server, url: HTTP_PROXY } = await listen(() => {});
  server.on('connect', (request, socket) => {
    tunnels.push(`http://${request.url}`);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(Number(request.url.split(':')[1]), '127.0.0.1')).pipe(socket);
  });
  const { source, url } = await provider(() => completion({ content: 'ok' }), { HTTP_PROXY });
  expect(await AGENTS.chat((await trial(source)).url, false)).toBe('ok');
  expect(tunnels).toEqual([url]);
});

test("one provider's key is not sent to the other", async () => {
  const { source, received } = await provider(() => ({}), { ANTHROPIC_API_KEY: '' });
  const { url, seen } = await trial(source);
  await expect(AGENTS.messages(url, false)).rejects.toThrow('ANTHROPIC_API_KEY is not set');
  expect([hasKey(), received, seen.requests, seen.failure.code]).toEqual([true, [], 1, 'no_key']);
  expect(source.defaultModel('judge')).toMatch(/^openai\//);
});

test('stopping the run ends a request in flight', async () => {
  const { source, stop } = await provider(() => new Promise(() => stop.abort()));
  const { url } = await trial(source);
  await expect(AGENTS.chat(url, false)).rejects.toThrow('The run was stopped');
});

test('the user and the judge retry, and are replayed with the model that was recorded', async () => {
  const { source, received } = await provider((response, { system }, number) =>
    number === 1 || system === 'down' ? busy(response, 529) : { content: [{ type: 'text', text: 'Refund it.' }] },
  );
  const recorder = recording(source, 'live');
  const question = { system: 'Be a customer.', messages: [{ role: 'user', text: 'Hello' }], tools: [] };
  const reply = await asking(recorder.source, 'anthropic/chosen')('user', question);
  expect(reply.text).toBe('Refund it.');
  expect(received[1].headers['anthropic-version']).toBe('2023-06-01');
  await expect(asking(source, null)('judge', { ...question, system: 'down' })).rejects.toMatchObject({
    failure: { code: 'model_failed' },
  });

  const path = join(tempFolder(), 'a.jsonl');
  await recorder.save(path);
  const ask = asking(await replaying(path, []), null);
  await expect(ask('judge', question)).rejects.toMatchObject({ failure: { code: 'not_recorded' } });
  expect(await ask('user', question)).toEqual(reply);
});

test('a live source works from a bundle, which loads its HTTP client late', async () => {
  const { url } = await provider(() => completion({ content: 'ok' }));
  const contents = `
    import { asking } from './ask.ts';
    import { live } from './live.ts';
    const source = live({ signal: new AbortController().signal, onBilled() {} });
    console.log((await asking(source, null)('user', { system: '', messages: [], tools: [] })).text);`;
  const outdir = tempFolder({ 'package.json': '{"type":"module"}' });
  const js = "import { createRequire as made } from 'node:module'; const require = made(import.meta.url);";
  const stdin = { contents, resolveDir: 'src/harness/model' };
  await build({ stdin, outdir, banner: { js }, bundle: true, splitting: true, format: 'esm', platform: 'node' });
  const env = { OPENAI_BASE_URL: url, OPENAI_API_KEY: OPERATOR_KEY };
  expect((await execa(process.execPath, [join(outdir, 'stdin.js')], { env, extendEnv: false })).stdout).toBe('ok');
});
