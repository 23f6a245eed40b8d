import { once } from 'node:events';
import { request } from 'node:http';
import { describe, expect, test } from 'vitest';
import { asking } from '../../src/harness/model/ask.ts';
import { CallLog } from '../../src/harness/model/call-log.ts';
import { MAX_REQUEST_BYTES } from '../../src/harness/model/proxy.ts';
import { scripted } from '../../src/harness/model/scripted.ts';
import { InputError } from '../../src/system/errors.ts';
import { AGENTS, openai, PARAMETERS, saying, trial } from '../support/model-clients.ts';

const lookup = (order) => ({ tool: 'lookup', arguments: { order } });
const calling = scripted(() => ({ calls: [lookup('A')] }));

describe.each(Object.entries(AGENTS))('an agent on %s', (_, agent) => {
  test.each([
    [false, '/v1'],
    [true, ''],
    [true, '/openai/deployments/x'],
  ])('is played and observed (streamed: %s, prefix: "%s")', async (isStreamed, prefix) => {
    const chats = [];
    const replies = [
      { text: 'Looking.', calls: [lookup('A'), lookup('é"\n')] },
      { calls: [lookup('A')] },
      { text: 'Shipped ✓' },
    ];
    const { url, seen } = await trial(scripted((chat) => replies[chats.push(chat) - 1]));

    expect(await agent(url + prefix, isStreamed)).toBe('Shipped ✓');
    expect(seen).toMatchObject({ requests: 3, offeredTools: ['lookup'], failure: null });
    expect(seen.calls).toEqual(
      ['A', 'é"\n', 'A'].map((order) => ({
        id: expect.any(String),
        ...lookup(order),
        result: `order ${order} has shipped`,
        isError: false,
      })),
    );
    const issued = seen.calls.map(({ id, tool, arguments: input }) => ({ id, tool, arguments: input }));
    const results = seen.calls.map(({ id, result }) => ({ role: 'tool', text: result, callId: id }));
    expect(chats[2]).toEqual({
      model: 'm',
      system: 'Be brief.',
      tools: [{ name: 'lookup', description: 'Finds an order', parameters: PARAMETERS }],
      messages: [
        { role: 'user', text: 'Where are my orders?' },
        { role: 'assistant', text: 'Looking.', calls: issued.slice(0, 2) },
        ...results.slice(0, 2),
        { role: 'assistant', text: '', calls: issued.slice(2) },
        results[2],
      ],
    });
  });
});

test('a result that Messages marks as an error is one', async () => {
  const { post, seen } = await trial(calling);
  const { content } = (await post(saying('hi'), '/v1/messages?beta=true')).body;
  const result = { type: 'tool_result', tool_use_id: content[0].id, content: 'boom', is_error: true };
  await post(saying([result]), '/v1/messages');
  expect(seen.calls[0]).toMatchObject({ result: 'boom', isError: true });
});

test('functions, the form before tools, are observed', async () => {
  const { post, seen } = await trial(
    scripted(({ messages }) => (messages.length > 1 ? { text: 'ok' } : { calls: [lookup('A')] })),
  );
  const first = saying('hi', { functions: [{ name: 'lookup' }] });
  const { message } = (await post(first)).body.choices[0];
  await post({
    ...first,
    messages: [...first.messages, message, { role: 'function', name: 'lookup', content: 'found' }],
  });
  expect(seen.calls).toMatchObject([{ ...lookup('A'), result: 'found' }]);
});

describe('calls and results', () => {
  const call = (id, order = 'A') => ({ id, ...lookup(order) });
  const said = (...calls) => ({ role: 'assistant', text: '', calls });
  const result = (callId, text) => ({ role: 'tool', text, callId });
  const user = (text) => ({ role: 'user', text });
  /** Each step is a request's history, and then the calls of the reply to it. */
  function resultsOf(...steps) {
    const log = new CallLog();
    for (const [history, ...calls] of steps) {
      const bytes = Buffer.from(JSON.stringify(history));
      log.noteResults(history, bytes);
      log.noteIssued(calls, bytes, history);
    }
    return log.calls.map(({ id, result }) => `${id}=${result}`);
  }
  const x = call('x');
  const once = [said(x), result('x', 'one')];

  test.each([
    ['an invented call is none', [[once]], []],
    ['an invented result does not answer a later call', [[once, x], [[...once, user('well?')]]], ['x=null']],
    ['a result is not rewritten', [[[], x], [once], [[said(x), result('x', 'two')]]], ['x=one']],
    [
      'results may come in any order',
      [[[], x, call('y')], [[said(x, call('y')), result('y', 'b'), result('x', 'a')]]],
      ['x=a', 'y=b'],
    ],
    [
      'an id may be used in every reply',
      [[[], x], [once, x], [[...once, said(x), result('x', 'two')]]],
      ['x=one', 'x=two'],
    ],
    ['and the history trimmed', [[[], x], [once, x], [[said(x), result('x', 'two')]]], ['x=one', 'x=two']],
    [
      'and a request retried',
      [
        [[], x],
        [once, x],
        [once, x],
      ],
      ['x=one', 'x=null'],
    ],
    ['and a call dropped', [[[], x], [once, x], [[...once, said(), user('well?')]]], ['x=one', 'x=null']],
    [
      'an id may be used twice in one reply',
      [[[], x, x], [[said(x, x), result('x', 'a'), result('x', 'b')]]],
      ['x=a', 'x=b'],
    ],
    [
      'one result answers one of them',
      [[[], x, x], [[said(x, x), result('x', 'a')]], [[said(x, x), result('x', 'a'), user('?')]]],
      ['x=a', 'x=null'],
    ],
    [
      'an id may be used in two conversations',
      [[[user('1')], x], [[user('2')], call('x', 'B')], [[said(call('x', 'B')), result('x', 'b')]]],
      ['x=null', 'x=b'],
    ],
    ['a retry replaces the reply that was lost', [[[], call('lost')], [[], x], [once]], ['x=one']],
    [
      'unless both are run',
      [[[], x], [[], call('y')], [once], [[said(call('y')), result('y', 'b')]]],
      ['x=one', 'y=b'],
    ],
    ['a conversation may be had twice', [[[], x], [once], [[], x], [once]], ['x=one', 'x=one']],
  ])('%s', (_, steps, expected) => expect(resultsOf(...steps)).toEqual(expected));
});

test('requests between trials, and late ones, enter no observation', async () => {
  const slow = [];
  const { proxy, post, seen } = await trial(
    scripted(({ messages }) =>
      messages[0].text === 'slow' ? new Promise((resolve) => slow.push(resolve)) : { calls: [lookup('A')] },
    ),
  );
  const { message } = (await post(saying('hi'))).body.choices[0];
  const late = post(saying('slow'));
  await expect.poll(() => slow.length).toBe(1);
  proxy.finish();
  const before = structuredClone(seen);
  expect((await post(saying('between'))).body.error.code).toBe('no_trial');

  const next = proxy.observe(calling);
  slow[0]({ calls: [lookup('B')] });
  await late;
  const result = { role: 'tool', tool_call_id: message.tool_calls[0].id, content: 'late' };
  expect((await post({ model: 'm', messages: [message, result] })).status).toBe(400);
  expect(seen).toEqual(before);
  expect(next).toEqual({ requests: 0, offeredTools: [], forcedTools: [], calls: [], unansweredMs: 0, failure: null });
});

test.each([
  ['throws', () => Promise.reject(new Error('no such step')), 'no such step'],
  ['returns no reply', () => ({ calls: [{ name: 'lookup' }] }), 'it must return'],
])('a script that %s fails the trial, and is not retried', async (_, answer, cause) => {
  const { url, seen } = await trial(scripted(answer));
  await expect(AGENTS.chat(url, true)).rejects.toThrow(cause);
  expect(seen).toMatchObject({ requests: 1, failure: { owner: 'model', code: 'model_failed' } });
});

test('a script has no lookups, which can be done without', async () => {
  const { url, seen } = await trial(calling);
  await expect(openai(url).models.list()).rejects.toThrow('has no /models');
  expect(seen.failure).toBeNull();
});

test.each([undefined, 'float'])("a script's embeddings (%s) are close where words are shared", async (format) => {
  const { url, seen } = await trial(calling);
  const embed = async (input, more) => {
    const { data } = await openai(url).embeddings.create({ model: 'e', input, encoding_format: format, ...more });
    return data.map(({ embedding }) => embedding);
  };
  const likeness = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
  const [returns, shipping, blank] = await embed(['Returns take thirty days.', 'Shipping is free', '?']);
  const [question] = await embed('returns');
  expect([returns, shipping].map((passage) => likeness(question, passage))).toEqual([0.5, 0]);
  expect([blank.length, likeness(blank, blank)]).toEqual([1536, 1]);
  expect(await embed([7, 8], { dimensions: 64 })).toEqual(await embed([[8, 7]], { dimensions: 64 }));
  expect((await embed('x', { dimensions: 64 }))[0]).toHaveLength(64);
  expect((await embed('x', { model: 'text-embedding-3-large' }))[0]).toHaveLength(3072);
  expect(seen).toMatchObject({ requests: 0, failure: null });
});

test("a script's moderation flags nothing", async () => {
  const { url } = await trial(calling);
  const { results } = await openai(url).moderations.create({ input: ['one', 'two'] });
  expect(results).toMatchObject([{ flagged: false }, { flagged: false }]);
});

test.each([
  ['{"model":', 'not a JSON object'],
  ['[]', 'not a JSON object'],
  ['{"messages":[null]}', 'does not have the messages'],
])('the request %s gets a clear error', async (body, cause) => {
  const { post, seen } = await trial(calling);
  expect(await post(null, '/chat/completions', { body })).toMatchObject({ status: 400 });
  expect(seen.failure.message).toContain(cause);
});

test.each([
  ['says its length', { 'content-length': MAX_REQUEST_BYTES + 1 }, 1],
  ['does not', {}, MAX_REQUEST_BYTES + 1],
])('a request that is too large and %s is refused before it ends', async (_, headers, length) => {
  const { url, seen } = await trial(calling);
  const sending = request(`${url}/chat/completions`, { method: 'POST', headers });
  sending.write(Buffer.alloc(length));
  const [response] = await once(sending, 'response');
  sending.destroy();
  expect(response.statusCode).toBe(413);
  expect(seen.failure.message).toContain('32 MiB');
});

test.each([null, 'openai/a/b', 'anthropic/c'])('the judge asks a script as %s', async (model) => {
  const ask = asking(
    scripted((chat, speaker) => ({ text: `${speaker} ${chat.system}`, calls: [lookup('A')] })),
    model,
  );
  const reply = await ask('judge', { system: 'rules', messages: [{ role: 'user', text: 'hi' }], tools: [] });
  expect(reply).toEqual({ text: 'judge rules', calls: [lookup('A')] });
});

test('a model without its provider is refused at once', () => {
  expect(() => asking(calling, 'gpt-5')).toThrow(InputError);
});
