import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { Fault } from '../../src/harness/fault.ts';
import { resolveTransport } from '../../src/harness/transports/resolve.ts';
import { InputError } from '../../src/system/errors.ts';
import { tempFolder } from '../support/folders.ts';
import { AWKWARD, contractFor, resolving, serving, talk } from '../support/transports.ts';

const SIMPLE = { body: { text: '{{message}}' }, reply: { path: 'answer' } };
const http = (options) => resolving({ options: { ...SIMPLE, ...options } });

describe('resolution', () => {
  test.each([
    ['http', 'fi.alk', 'fi.alk', true],
    ['http', 'openai_chat', 'openai_chat', true],
    ['websocket', 'fi.alk', 'websocket', true],
    ['stdio', 'custom', 'stdio', false],
  ])('%s with %s is claimed by %s', async (kind, protocol, key, isServer) => {
    const requires = ['turns', 'transcript', 'timing'];
    expect(await resolving(undefined, contractFor(kind, protocol))).toMatchObject({ key, isServer, requires });
  });

  test('a declared name comes before a claim, in a file as Windows saves it', async () => {
    const file = '\ufeff{\r\n"transport": "openai_chat", "requires": []\r\n}';
    expect(await resolving(file, contractFor('http', 'fi.alk'))).toMatchObject({ key: 'openai_chat', requires: [] });
  });

  test.each(['voice', 'browser', 'coding'])('nothing claims a %s agent', async (modality) => {
    for (const face of [
      ['http', 'fi.alk'],
      ['http', 'custom'],
      ['websocket', 'fi.alk'],
      ['stdio', 'custom'],
    ]) {
      const resolved = resolving(undefined, contractFor(...face, { modality }));
      await expect(resolved).rejects.toThrow(/^transport_unresolved: No transport claims.*fi\.alk.*stdio/);
    }
  });

  test('custom is never taken for an envelope', async () => {
    await expect(resolving(undefined)).rejects.toThrow(/^transport_unresolved: .*options of http: reply/);
  });

  test.each([
    ['{"transport": ', /not valid JSON/],
    ['', /not valid JSON/],
    ['[]', /expected object/],
    ['null', /expected object/],
    [{ transport: 'grpc' }, /"grpc", which is not built in.*openai_chat/],
    [{ transprot: 'http' }, /transprot/],
    [{ requires: ['transcripts'] }, /requires\.0/],
    [{ transport: 'fi.alk', requires: ['recordings'] }, /never gives/],
    [{ transport: 'fi.alk', options: { body: {} } }, /"body"/],
    [{ options: { ...SIMPLE, body: { text: '{{mesage}}' } } }, /\{\{mesage\}\} has no value/],
    [{ options: { ...SIMPLE, body: { text: '{{history}}' } } }, /nothing sends the user's words/],
    [{ options: { ...SIMPLE, setup: [{ path: '/{{message}}' }] } }, /\{\{message\}\} has no value/],
    [{ options: { ...SIMPLE, path: 'chat' } }, /must begin with "\/"/],
    [{ options: { ...SIMPLE, form: {} } }, /not both/],
    [{ options: { ...SIMPLE, reply: {} } }, /reply\.path must say/],
    [{ options: { ...SIMPLE, capture: { message: 'id' } } }, /capture\.message/],
    [{ transport: 'stdio', options: { prompt: '>?' } }, /must not match nothing/],
    [{ transport: 'stdio', options: { prompt: '(' } }, /regular expression/],
    [{ transport: 'stdio', options: { args: ['{{message}}'] } }, /\{\{message\}\} has no value/],
  ])('%j is refused', async (declared, cause) => {
    const error = await resolving(declared).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(/^transport_unresolved: .*transport\.json/);
    expect(error.message).toMatch(cause);
  });

  test('a link to nothing is not an absent file', async () => {
    const folder = tempFolder();
    symlinkSync('gone', join(folder, 'transport.json'));
    await expect(resolveTransport(folder, contractFor('http', 'fi.alk'), {})).rejects.toThrow('transport_unresolved');
  });
});

describe('envelopes', () => {
  const parameters = { type: 'object', properties: { id: { enum: ['a', 'b'] }, note: {} }, required: ['id'] };
  const refund = { name: 'refund', description: 'Refunds', parameters };
  const tools = [
    { ...refund, entry: { mode: 'command', command: ['refund'] } },
    { ...refund, name: 'own', entry: { mode: 'agent' } },
  ];
  const envelope = (protocol, options = {}) => resolving({ options }, contractFor('http', protocol, { tools }));

  test('fi.alk sends its eleven keys, and runs the calls left to it', async () => {
    const asking = { content: 'Wait.', tool_calls: [{ name: 'refund', arguments: '{"id":"a"}' }] };
    const { agent, seen } = await serving((_, __, count) => (count === 1 ? asking : { message: ['x', { text: 'y' }] }));
    const runTool = vi.fn(async () => 'done');
    const { said, heard } = await talk(await envelope('fi.alk'), agent, [AWKWARD, 'bye'], { runTool });
    expect(said).toEqual(['Wait.\nx\ny', 'x\ny']);
    expect(heard).toEqual([null, ...said]);
    expect(runTool.mock.calls).toEqual([['refund', { id: 'a' }]]);
    const first = { role: 'user', content: AWKWARD };
    expect(seen[0].body).toEqual({
      ...{ thread_id: 'thread-1', execution_id: 'thread-1', turn_index: 0, scenario_name: 'refund' },
      ...{ persona: null, situation: null, expected_outcome: null },
      ...{ messages: [first], new_message: first, tools: [refund], metadata: {} },
    });
    expect(seen[1].body.new_message).toEqual({ role: 'tool', tool_call_id: 'call_1', name: 'refund', content: 'done' });
    expect(seen.map(({ url, body }) => `${url} ${body.turn_index}`)).toEqual(['/chat 0', '/chat 0', '/chat 1']);
  });

  test('calls that the agent reports are never run', async () => {
    const { agent, seen } = await serving(() => ({
      content: 'Refunded.',
      tool_calls: [{ id: 'c', name: 'refund' }, { name: 'own' }],
      tool_responses: [{ tool_call_id: 'c', success: true }],
    }));
    const runTool = vi.fn();
    const { said } = await talk(await envelope('fi.alk', { include_tools: false }), agent, ['go'], { runTool });
    expect([said, runTool.mock.calls, seen.length, seen[0].body.tools]).toEqual([['Refunded.'], [], 1, []]);
  });

  test('openai_chat sends true schemas, and stops an agent that never stops calling', async () => {
    const call = { id: 'c', type: 'function', function: { name: 'refund', arguments: '{"id":"b"}' } };
    const { agent, seen } = await serving(() => ({ choices: [{ message: { content: null, tool_calls: [call] } }] }));
    const { fault, transcript } = await talk(await envelope('openai_chat', { model: 'm' }), agent);
    expect([fault, seen.length, transcript]).toEqual(['agent/too_many_rounds', 8, ['user: hello']]);
    expect(seen[1].body).toMatchObject({ model: 'm', tools: [{ type: 'function', function: refund }] });
    expect(seen[1].body.messages[1].tool_calls).toEqual([call]);
  });

  test("a tool's time and faults are not the agent's", async () => {
    const { agent } = await serving(() => ({ tool_calls: [{ name: 'refund' }] }));
    const crash = new Fault('environment', 'tool_crashed', 'no');
    const runTool = () => new Promise((_, reject) => setTimeout(reject, 700, crash));
    expect((await talk(await envelope('fi.alk'), agent, ['go'], { runTool, turnTimeoutMs: 500 })).error).toBe(crash);
  });

  test.each([
    [[], 'reply_malformed'],
    [{ answer: 'x' }, 'reply_malformed'],
    [{ content: 7 }, 'reply_malformed'],
    [{ content: 'x', tool_calls: [{}] }, 'reply_malformed'],
    [{ error: 'down' }, 'agent_error'],
  ])('the reply %j is %s', async (reply, code) => {
    expect((await talk(await envelope('fi.alk'), (await serving(() => reply)).agent)).fault).toBe(`agent/${code}`);
  });
});

describe('templated HTTP', () => {
  test('any text stays text in a path, a query, a header, JSON and a form', async () => {
    const { agent, seen } = await serving(() => ({ answer: 'ok' }));
    const transport = await http({
      before_turn: [{ path: '/form', form: { q: '{{message}}' } }],
      path: '/say/{{message}}?q={{message}}',
      headers: { 'X-Said': '<{{message}}>' },
      body: { whole: '{{message}}', within: '<{{message}}>' },
    });
    const property = fc.asyncProperty(fc.string({ unit: 'binary', minLength: 1 }), async (words) => {
      await talk(transport, agent, [words]);
      const [form, main] = seen.splice(0);
      expect([...new URLSearchParams(form.body)]).toEqual([['q', words]]);
      expect(main.url.split(/\/say\/|\?q=/).map(decodeURIComponent)).toEqual(['', words, words]);
      expect(Object.keys(main.headers).filter((name) => name.startsWith('x-'))).toEqual(['x-said']);
      expect(main.body).toEqual({ whole: words, within: `<${words}>` });
    });
    await fc.assert(property, { seed: 5, numRuns: 25, examples: [[AWKWARD]] });
  });

  test('values and cookies carry over within a call, and not to the next', async () => {
    const { agent, seen } = await serving(({ url }, response, count) => {
      if (url !== '/login') return { answer: `a${count}`, state: { n: count } };
      const headers = { 'set-cookie': `sid=s${count}; Domain=shop.example; Secure`, location: '/rooms/r7' };
      return response.writeHead(303, headers).end('<input name="csrf" value="k1">');
    });
    const capture = { csrf: { pattern: 'value="(\\w+)"' }, room: { header: 'Location', pattern: '\\w+$' } };
    const transport = await http({
      setup: [{ path: '/login', capture }],
      path: '/{{room}}/{{csrf}}',
      history: { user: ['me', '{{text}}'], agent: ['it', '{{text}}'] },
      body: { state: '{{state}}', log: ['start', '{{...history}}'], text: '{{message}}', turn: '{{turn}}' },
      capture: { state: 'state' },
    });
    expect((await talk(transport, agent, ['one', 'two'])).said).toEqual(['a2', 'a3']);
    await talk(transport, agent, ['one']);
    expect(seen[2]).toMatchObject({ url: '/r7/k1', headers: { cookie: 'sid=s1' } });
    const log = ['start', ['me', 'one'], ['it', 'a2']];
    expect(seen[2].body).toEqual({ state: { n: 2 }, log, text: 'two', turn: 1 });
    expect([seen[3].headers.cookie, seen[4].body]).toEqual([undefined, { log: ['start'], text: 'one', turn: 0 }]);
  });

  const sse = (...events) => events.map(([name, data]) => `event: ${name}\r\ndata: ${JSON.stringify(data)}\r\n\r\n`);
  const delta = (type, text) => `data: ${JSON.stringify({ type, delta: text })}\n\n`;
  const AI_SDK = { format: 'sse', where: { type: 'text-delta' }, path: 'delta' };
  const state = (type, content) => [
    'values',
    {
      messages: [
        { type: 'human', content: 'q' },
        { type, content },
      ],
    },
  ];
  const VALUES = { format: 'sse', where: { $event: 'values', 'messages.-1.type': 'ai' }, path: 'messages.-1.content' };

  /** Two bytes at a time, so that lines and characters are cut in the middle. */
  const dribbling = (pieces) =>
    serving(async (_, response) => {
      const bytes = Buffer.from(pieces.join(''));
      for (let at = 0; at < bytes.length; at += 2) response.write(bytes.subarray(at, at + 2));
      response.end();
    });

  test.each([
    [AI_SDK, [delta('reasoning-delta', 'hm'), delta('text-delta', 'é'), delta('text-delta', '😀'), 'data: [DONE]\n\n']],
    [
      { ...VALUES, keep: 'last' },
      sse(state('ai', 'x'), state('tool', 'y'), state('ai', [{ type: 'text', text: 'é😀' }])),
    ],
    [{ format: 'sse' }, [': ping\n\ndata: é\n\ndata: 😀\n\ndata: [DONE]']],
    [{ format: 'ndjson', path: 'm.c', until: { done: true } }, ['{"m":{"c":"é"}}\r\n\n{"m":{"c":"😀"},"done":true}']],
    [{ format: 'prefixed', where: { $event: '0' }, path: '' }, ['f:{}\n0:"é"\ng:"hm"\n0:"😀"\n']],
    [{ format: 'text' }, ['é😀']],
    [{ path: '*.text' }, ['[{"text":"é😀"},{"image":"x"}]']],
  ])('the reply is read by %j', async (reply, pieces) => {
    expect((await talk(await http({ reply }), (await dribbling(pieces)).agent)).said).toEqual(['é😀']);
  });

  test.each([
    [AI_SDK, [delta('text-delta', 'a'), 'data: {"type":"error","errorText":"boom"}\n\n'], 'agent_error', /boom/],
    [VALUES, sse(state('ai', 'x'), ['error', { message: 'boom' }]), 'agent_error', /boom/],
    [AI_SDK, [delta('text', 'a')], 'reply_malformed', /no text at delta.*"text"/],
    [{ ...AI_SDK, until: { type: 'finish' } }, [delta('text-delta', 'a')], 'reply_malformed', /ended before/],
    [{ path: 'constructor.name' }, ['{}'], 'reply_malformed', /no text/],
    [{ path: 'answer' }, ['<html>'], 'reply_malformed', /<html>/],
  ])('%j does not take %j for a reply', async (reply, pieces, code, message) => {
    const { fault, error } = await talk(await http({ reply }), (await dribbling(pieces)).agent);
    expect([fault, error.message]).toEqual([`agent/${code}`, expect.stringMatching(message)]);
  });

  test.each([
    ['agent_error', (response) => response.writeHead(500).end('{"answer":"fine"}')],
    ['agent_error', (response) => response.writeHead(307, { location: '/chat/' }).end()],
    ['agent_disconnected', (response) => void response.write('{"ans', () => response.destroy())],
    ['reply_too_large', (response) => void response.write(Buffer.alloc(8 * 2 ** 20 + 1))],
  ])('a broken second reply is %s, and the transcript is kept', async (code, act) => {
    const { agent } = await serving((_, response, count) => (count === 1 ? { answer: 'a' } : act(response)));
    const { fault, transcript } = await talk(await http(), agent, ['one', 'two']);
    expect([fault, transcript]).toEqual([`agent/${code}`, ['user: one', 'agent: a', 'user: two']]);
  });

  test('a timeout and the signal each end a stream that never does', async () => {
    const stop = new AbortController();
    let closed = 0;
    const { agent } = await serving((_, response, count) => {
      response.on('close', () => closed++).write('{');
      if (count === 2) stop.abort(new Error('stop'));
    });
    expect((await talk(await http(), agent, ['a'], { turnTimeoutMs: 400 })).fault).toBe('agent/agent_timeout');
    expect((await talk(await http(), agent, ['a'], { signal: stop.signal })).error).toBe(stop.signal.reason);
    await expect.poll(() => closed).toBe(2);
  });

  test('a user with nothing to say leaves no evidence', async () => {
    expect((await talk(await http(), {}, [])).fault).toBe('simulator/evidence_missing');
  });
});

describe('WebSocket', () => {
  async function socketAgent(onFrame, onOpen = () => {}) {
    const served = await serving((_, response) => response.setHeader('set-cookie', 'sid=1') && { id: 'r 7' });
    const sockets = new WebSocketServer({ server: served.server }).on('connection', (socket, request) => {
      onOpen(socket, request);
      socket.on('message', (frame) => onFrame(String(frame), socket));
    });
    return { ...served, sockets };
  }
  const templated = (options) => resolving({ options }, contractFor('websocket'));

  test('fi.alk frames, with an agent that closes after each', async () => {
    const { agent } = await socketAgent((frame, socket) => {
      socket.send(JSON.stringify({ content: `${JSON.parse(frame).messages.length}` }));
      socket.close();
    });
    const transport = await resolving(undefined, contractFor('websocket', 'fi.alk'));
    expect((await talk(transport, agent, ['a', 'b'])).said).toEqual(['1', '3']);
  });

  test('templated frames, after a setup request and a greeting', async () => {
    const reply = (socket, words) => {
      for (const token of ['', ...words]) socket.send(JSON.stringify({ type: token ? 'token' : 'ping', token }));
      socket.send('{"type":"end"}');
    };
    const { agent, sockets } = await socketAgent(
      (frame, socket) => frame !== 'join thread-1' && reply(socket, JSON.parse(frame).text),
      (socket, { url, headers }) => reply(socket, `${url} ${headers.cookie}`),
    );
    const transport = await templated({
      setup: [{ path: '/rooms', capture: { room: 'id' } }],
      ...{ path: '/ws/{{room}}', hello: ['join {{thread}}'], greets: true, send: { text: '{{message}}' } },
      reply: { where: { type: 'token' }, path: 'token', until: { type: 'end' } },
    });
    expect((await talk(transport, agent, [AWKWARD, 'b'])).said).toEqual(['/ws/r%207 sid=1', AWKWARD, 'b']);
    await expect.poll(() => sockets.clients.size).toBe(0);
  });

  test.each([
    ['agent_disconnected', (socket) => socket.close(1011, 'boom'), 20_000],
    ['reply_too_large', (socket) => socket.send(Buffer.alloc(8 * 2 ** 20 + 1)), 20_000],
    ['agent_timeout', () => {}, 400],
  ])('%s leaves no socket open', async (code, act, turnTimeoutMs) => {
    const { agent, sockets } = await socketAgent((_, socket) => act(socket));
    const { fault } = await talk(await templated({ reply: { format: 'text' } }), agent, ['a'], { turnTimeoutMs });
    expect(fault).toBe(`agent/${code}`);
    await expect.poll(() => sockets.clients.size).toBe(0);
  });

  test('a refused upgrade names the status', async () => {
    const { agent } = await serving((_, response) => response.writeHead(404).end());
    expect((await talk(await templated({ reply: { format: 'text' } }), agent)).error.message).toContain('404');
  });
});
