// Habits of real agents that must not need an edit to their source.
import { expect, onTestFinished, test } from 'vitest';
import { Workshop } from '../../src/harness/workshop.ts';
import { Bank, WORLD } from '../support/bank.ts';
import { writeFiles } from '../support/folders.ts';

async function probe(bank: Bank) {
  const workshop = await Workshop.open(bank.bundle, bank.options);
  onTestFinished(() => workshop.close());
  return workshop.probe();
}

const ASKING = "process.env.OPENAI_BASE_URL + '/chat/completions', { method: 'POST', body }";
const FIXED = "'https://api.openai.com/v1/chat/completions'";

test.each([
  `${FIXED}, { method: 'POST', body }`,
  `new URL(${FIXED}), { method: 'POST', body }`,
  `new Request(${FIXED}, { method: 'POST', body })`,
])('a Node client with no base URL setting reaches the proxy: fetch(%s)', async (given) => {
  expect(await probe(new Bank().edit(ASKING, given))).toMatchObject({ score: 1, problems: [] });
});

const askingAside = (choice: string) => `
  const aside = { model: 'm', messages: [{ role: 'user', content: 'Is it safe?' }], tool_choice: ${choice} };
  aside.tools = [{ type: 'function', function: { name: 'json', parameters: {} } }];
  const verdict = await fetch(process.env.OPENAI_BASE_URL + '/chat/completions', { method: 'POST', body: JSON.stringify(aside) });
  const [call] = (await verdict.json()).choices[0].message.tool_calls ?? [];
  if (aside.tool_choice !== 'auto' && !JSON.parse(call.function.arguments).safe) throw new Error('unsafe');`;

test.each([
  ["{ type: 'function', function: { name: 'json' } }", []],
  ["'required'", []],
  ["'auto'", ['the agent has the tool json, which the contract lacks']],
])('with the tool_choice %s, an aside is structured output only if its tool is forced', async (choice, problems) => {
  const model = { asides: [{ when: 'Is it safe', say: '{"safe": true}' }] };
  const bank = new Bank().edit('/* turn */', askingAside(choice)).put({ 'world.json': { ...WORLD, model } });
  const report = await probe(bank);
  expect([report.results.length, report.problems]).toEqual([3, problems]);
});

test('an error comes with the cause that is printed after it, and no tool is called unproven for it', async () => {
  const failing = `if (messages.length > 1) {
    setTimeout(() => console.error('the real cause'), 20);
    return response.writeHead(500).end();
  }`;
  const { problems } = await probe(new Bank().edit('/* turn */', failing));
  expect(problems).toEqual([expect.stringMatching(/^all: .*the real cause$/s)]);
});

test("a call to a tool that was only offered earlier is the agent's failure, not its world's", async () => {
  const bank = new Bank();
  await bank.harness('seal');
  // As after a hand-off: once it has looked, it has no freeze, and a call to that ends the turn.
  bank.edit(
    /messages, tools }\);(.*)messages.push\(message\);/s,
    `messages, tools: messages.length === 3 ? tools.slice(0, 2) : tools });$1
    if (messages.length === 3 && message.tool_calls[0].function.name === 'freeze') return response.writeHead(500).end();
    messages.push(message);`,
  );
  const script = `export default ({ messages }) =>
    ({ calls: [{ tool: messages.length === 1 ? 'balance' : 'freeze', arguments: { id: 'a' } }] });`;
  writeFiles(bank.root, { 'model.mjs': script });
  expect(await bank.harness('run', '--model-script', 'model.mjs')).toMatchObject({
    exitCode: 1,
    last: { receipts: [{ failure: { owner: 'agent' } }] },
  });
});

test('an agent that rejects the request is quoted before its base URL is suspected', async () => {
  const { problems } = await probe(new Bank().edit('/* turn */', "return response.writeHead(422).end('no chatId');"));
  expect(problems).toEqual([expect.stringMatching(/no chatId.*If that is not the cause, its model's base URL/s)]);
});

test('a broken runner is not taken for an agent that bypasses the proxy', async () => {
  const bank = new Bank().put({
    'transport.json': { runner: 'talk:run', requires: ['turns'] },
    'world/talk.mjs': "export function run() { throw new Error('a slip'); }",
  });
  expect((await probe(bank)).problems).toEqual([expect.stringMatching(/^all: The runner threw Error: a slip/)]);
});

test("an agent that waits for the user's approval of each call, the last too, is probed", async () => {
  const bank = new Bank().edit(
    /(createServer\(.*)\/\* turn \*\/(.*)messages.push\(message\);.*?\n {2}\}\n/s,
    `let waiting;
    $1if (waiting) {
      const [{ id, function: call }] = waiting.tool_calls;
      messages.push(waiting, { role: 'tool', tool_call_id: id, content: JSON.stringify(run(call.name, JSON.parse(call.arguments))) });
      waiting = null;
    }$2waiting = message;
    return response.end(JSON.stringify({ choices: [{ message: { content: 'May I?' } }] }));
  }`,
  );
  const report = await probe(bank);
  expect([report.results.length, report.problems]).toEqual([3, []]);
});
