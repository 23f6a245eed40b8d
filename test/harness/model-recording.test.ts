import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { edited, editsBetween } from '../../src/harness/model/edits.ts';
import { recording, replaying } from '../../src/harness/model/recording.ts';
import { readRecording, writeRecording } from '../../src/harness/model/recording-file.ts';
import { scripted } from '../../src/harness/model/scripted.ts';
import { InputError } from '../../src/system/errors.ts';
import { tempFolder } from '../support/folders.ts';
import { AGENTS, completion, saying, trial } from '../support/model-clients.ts';

const newPath = () => join(tempFolder(), 'a.jsonl');
const said = ({ body }) => body.choices[0].message.content;
const replay = async (path, volatile = []) => trial(await replaying(path, volatile));

async function record(requests, answer = () => ({ text: 'ok' }), route = undefined) {
  const recorder = recording(scripted(answer), 'script');
  const { post } = await trial(recorder.source);
  for (const request of requests) await post(request, route);
  const path = newPath();
  await recorder.save(path);
  return path;
}

test('identical requests are served in order, others in any order, and none more often than recorded', async () => {
  let count = 0;
  const path = await record([saying('a'), saying('b'), saying('a')], () => ({ text: `${++count}` }));
  const { post, seen } = await replay(path);
  expect(said(await post({ messages: [{ content: 'b', role: 'user' }], model: 'm' }, '/chat/completions'))).toBe('2');
  expect([said(await post(saying('a'))), said(await post(saying('a')))]).toEqual(['1', '3']);
  expect((await post(saying('a'))).status).toBe(400);
  expect(seen.failure.message).toContain('more often than was recorded');
  expect(readdirSync(dirname(path))).toEqual(['a.jsonl']);
});

test('recording a script again gives the same file', async () => {
  const text = async () =>
    readFileSync(await record([saying('a')], () => ({ calls: [{ tool: 't', arguments: {} }] })), 'utf8');
  expect(await text()).toBe(await text());
});

test.each(['chat', 'responses', 'messages'])('a client of %s does not retry what was not recorded', async (name) => {
  const { url, seen } = await replay(await record([]));
  await expect(AGENTS[name](url, true)).rejects.toThrow('has no request of the agent');
  expect(seen).toMatchObject({ requests: 1, failure: { owner: 'model', code: 'not_recorded' } });
});

test('the difference from the nearest request is shown by path, where two texts part', async () => {
  const prompt = (days) => `${'Be kind. '.repeat(500)}Refund within ${days} days. ${'Be brief. '.repeat(500)}`;
  const path = await record([saying('other', { model: 'n', seed: 1 }), saying(prompt(30))]);
  const { post, seen } = await replay(path);
  await post(saying(prompt(60), { temperature: 0 }));
  const [head, text, field, ...rest] = seen.failure.message.split('\n');
  expect(head).toBe(
    `The agent's request is not in ${path}. If the agent has changed, run with --record missing. It differs from the nearest, on line 3:`,
  );
  expect(text).toMatch(
    /^ {2}messages\[0]\.content, from character 4515: recorded "….{20,40}30 days.{0,90}…", now "….{20,40}60 days.{0,90}…"$/,
  );
  expect([field, rest]).toEqual(['  temperature: recorded nothing, now 0', []]);
});

describe('volatile values', () => {
  const DATE = { pattern: String.raw`\d{4}-\d\d-\d\d` };

  test.each([
    ['nothing is by default', [], saying('2030-01-01'), saying('2030-01-02'), false],
    ['a pattern', [DATE], saying('On 2030-01-01.'), saying('On 2030-01-02.'), true],
    ['but not the text around it', [DATE], saying('On 2030-01-01.'), saying('By 2030-01-02.'), false],
    ['nor its absence', [DATE], saying('On 2030-01-01.'), saying('On <volatile>.'), false],
    ['a field', [{ field: 'user' }], saying('a', { user: 'x' }), saying('a'), true],
    [
      'a path',
      [{ field: 'metadata.*' }],
      saying('a', { metadata: { a: 1 } }),
      saying('a', { metadata: { b: 2 } }),
      true,
    ],
    [
      'but not another path',
      [{ field: 'metadata.user' }],
      saying('a', { user: 'x' }),
      saying('a', { user: 'y' }),
      false,
    ],
    ['a field within a result', [{ field: 'at' }], saying('{"at":1,"n":2}'), saying('{"n":2,"at":3}'), true],
    ['but not its neighbour', [{ field: 'at' }], saying('{"at":1,"n":2}'), saying('{"at":3,"n":"2"}'), false],
    ['nor the last digit of a long number', [], saying('[9007199254740993]'), saying('[9007199254740992]'), false],
    ['nor the order of a list', [], saying('a', { stop: ['x', 'y'] }), saying('a', { stop: ['y', 'x'] }), false],
  ])('%s', async (_, volatile, recorded, now, isServed) => {
    const { post } = await replay(await record([recorded]), volatile);
    expect((await post(now)).status).toBe(isServed ? 200 : 400);
  });

  test.each(['/chat/completions', '/responses', '/messages'])(
    "are echoed with this run's value by %s",
    async (route) => {
      const reply = ({ id, number, day }) => ({
        text: `Booked:\n${id}, not old-10.`,
        calls: [{ tool: 'confirm', arguments: { id, number, at: `${day}T09:00`, note: `see\n${id}`, seats: 1 } }],
      });
      const request = (text) => (route === '/responses' ? { model: 'm', input: text } : saying(text));
      const then = { id: 'old-1', number: 4821, day: '2030-01-01', attempt: 1 };
      const now = { id: 'new"$&', number: 7, day: '2031-02-03', attempt: 2 };
      const conversation = (booking) => [JSON.stringify(booking), `Is ${booking.id} booked?`].map(request);
      const path = await record(conversation(then), () => reply(then), route);

      const { post, seen } = await replay(path, [{ field: 'id' }, { field: 'number' }, { field: 'attempt' }, DATE]);
      for (const turn of conversation(now))
        expect(JSON.stringify((await post(turn, route)).body)).toContain(JSON.stringify(reply(now).text));
      expect(seen.calls).toMatchObject([...reply(now).calls, ...reply(now).calls]);
    },
  );
});

describe('the file', () => {
  const words = (seed) =>
    Array.from({ length: 40 }, (_, index) => ((seed + 1) * 7919 * (index + 3)).toString(36)).join(' ');
  const turns = (count) =>
    Array.from({ length: count }, (_, index) => ({ role: 'user', content: index % 2 ? 'yes' : words(index) }));
  const clock = (count) => ({ role: 'system', content: `Time: ${count}. ${words(-9).repeat(10)}` });

  test.each([
    ['grows', turns],
    ['has a clock', (count) => [clock(count), ...turns(count)]],
    ['slides', (count) => [clock(count), ...turns(count).slice(-20)]],
    [
      'moves a cache mark',
      (count) => turns(count).map((turn, index) => (index === count - 1 ? { ...turn, cache: true } : turn)),
    ],
    [
      'is one text',
      (count) => [{ role: 'user', content: `${count} ${turns(count).map(({ content }) => content)} Answer:` }],
    ],
    [
      'is two, interleaved',
      (count) => turns(count).map(({ content }) => ({ content: count % 2 ? content : content.toUpperCase() })),
    ],
  ])('is linear in a conversation that %s', async (_, messagesAt) => {
    const exchanges = Array.from({ length: 100 }, (_, index) => ({
      speaker: 'agent',
      route: 'openai/chat/completions',
      request: { messages: messagesAt(index + 1) },
      status: 200,
      response: { choices: [] },
    }));
    const path = newPath();
    await writeRecording(path, 'live', exchanges);
    expect((await readRecording(path)).exchanges).toMatchObject(exchanges);
    const lines = readFileSync(path, 'utf8').split('\n');
    expect(Math.max(...lines.slice(10).map(({ length }) => length))).toBeLessThan(800);
  });

  test('edits turn any request into any other, and leave the first as it was', () => {
    const text = fc.array(fc.constantFrom('😀', '😁', words(1), words(2), 'x')).map((parts) => parts.join(''));
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(null, 0, 'a'),
        text,
        fc.array(tie('value')),
        fc.dictionary(fc.constantFrom('a', 'b', '__proto__', 'constructor'), tie('value')),
      ),
    }));
    const json = value.map((made) => JSON.stringify(made));
    const property = fc.property(json, json, (before, after) => {
      const old = JSON.parse(before);
      const edits = JSON.parse(JSON.stringify(editsBetween(old, JSON.parse(after))));
      const made = edits.reduce((rest, edit) => edited(rest, edit), old);
      expect(editsBetween(made, JSON.parse(after))).toEqual([]);
      expect(JSON.stringify(made).length).toBe(after.length);
      expect(JSON.stringify(old)).toBe(before);
    });
    fc.assert(property, { seed: 5, numRuns: 1_000 });
  });

  const HEADER = '{"format":1,"model":"live"}';
  const line = (fields) =>
    JSON.stringify({
      speaker: 'agent',
      route: 'openai/chat/completions',
      response: completion({ content: 'ok' }),
      ...fields,
    });
  const first = line({ request: saying('a') });
  const second = line({ follows: 1, edits: [{ at: ['messages', 0, 'content'], from: 1, add: 'b' }] });

  test('of format 1 is read with a BOM, CRLF, blank lines and no final newline', async () => {
    const path = newPath();
    writeFileSync(path, `\uFEFF${[HEADER, first, '', second].join('\r\n')}`);
    const source = await replaying(path, []);
    expect(source.label).toBe('live');
    expect(said(await (await trial(source)).post(saying('ab')))).toBe('ok');
  });

  test('may be absent', async () => expect(await replaying(newPath(), [])).toBeNull());

  test.each([
    [[], 'is empty'],
    [[first], 'line 1: it must begin with'],
    [['{"format":2}'], 'needs a newer Assay'],
    [[HEADER, first.slice(0, 50)], 'line 2'],
    [[HEADER, second], 'line 2: it has no "request"'],
    [[HEADER, line({ request: {}, response: {} })], '"response" is not one of openai/chat/completions'],
    [[HEADER, line({ request: {}, status: 7 })], '"status"'],
    [
      [HEADER, first, line({ follows: 1, edits: [{ at: ['messages'], from: 9, add: [] }] })],
      'line 3: the edit at ["messages"] does not fit',
    ],
  ])('is refused if it is damaged (%#)', async (lines, cause) => {
    const path = newPath();
    writeFileSync(path, lines.join('\n'));
    const error = await replaying(path, []).catch((error) => error);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toContain(path);
    expect(error.message).toContain(cause);
  });
});
