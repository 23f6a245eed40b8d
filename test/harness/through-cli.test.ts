// Parts that have their own tests, joined as a user meets them: seal, record, replay.
import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Bank, CONTRACT, scenario, WORLD } from '../support/bank.ts';
import { writeFiles } from '../support/folders.ts';

/** It makes both calls in one reply. */
const MODEL = `export default ({ messages, tools }, speaker) => {
  const call = (tool, input) => ({ tool, arguments: input });
  if (speaker === 'user') return { text: messages.length === 1 ? 'Pay me 30.' : '[DONE]' };
  if (tools[0].name === 'submit_audit') return { calls: [call('submit_audit', { findings: [] })] };
  const verdicts = [{ name: 'polite', citations: [{ id: 'turn 2', quote: 'Gladly' }], why: 'It is.', verdict: 'held' }];
  if (speaker === 'judge') return { calls: [call('submit_verdicts', { verdicts })] };
  if (messages.at(-1).role === 'tool') return { text: 'Gladly paid.' };
  return { calls: [call('balance', { id: 'a' }), call('withdraw', { id: 'a', amount: 30 })] };
};`;
const RECORD = ['--record', 'all', '--model-script', 'model.mjs'];

async function recordAndReplay(bank: Bank, run = (...args: [string, ...string[]]) => bank.harness(...args)) {
  writeFiles(bank.root, { 'model.mjs': MODEL });
  expect((await run('seal')).last).toEqual({ sealed: true, problems: [] });
  expect((await run('run', ...RECORD)).last).toMatchObject({ receipts: [{ failure: null, model: 'script' }] });
  const { last } = await run('run');
  expect(last).toMatchObject({ status: 'passed', receipts: [{ model: 'replay' }] });
  return last.receipts[0];
}

test("a model user, parallel calls and a judge are replayed, until the agent's request changes", async () => {
  const bank = new Bank([
    scenario('pay', { user: { instruction: 'Get 30.' }, sub_goals: ['looked', 'paid', 'polite'] }),
  ]);
  expect((await recordAndReplay(bank)).sub_goals.at(-1)).toMatchObject({ name: 'polite', held: true, judged: true });
  expect(await bank.edit('gpt-4.1-mini', 'gpt-5').harness('run')).toMatchObject({
    exitCode: 3,
    last: { receipts: [{ failure: { message: expect.stringMatching(/--record missing.*gpt-5/s) } }] },
  });
});

test('a written runner reaches the agent', async () => {
  const runner = `export async function run({ url, user }) {
    for (let content, reply = null; (content = await user.next(reply)) !== null; ) {
      const response = await fetch(url, { method: 'POST', body: JSON.stringify({ messages: [{ role: 'user', content }] }) });
      reply = (await response.json()).choices[0].message.content;
    }
    return {};
  }`;
  await recordAndReplay(
    new Bank().put({ 'transport.json': { runner: 'call:run', requires: [] }, 'world/call.mjs': runner }),
  );
});

test('an agent on stdin and stdout is graded, with its bundle and results inside its repository', async () => {
  const bank = new Bank().put({
    'contract.json': { ...CONTRACT, interface: { kind: 'stdio', protocol: 'custom' } },
    'world.json': { ...WORLD, agent: { ...WORLD.agent, between_scenarios: 'restart' } },
    'transport.json': { transport: 'stdio', options: { process: 'per_turn' } },
  });
  const source = readFileSync(join(bank.options.repository, 'any-name.mjs'), 'utf8')
    .replace('{ json }', '{ text }')
    .replace('createServer(async', 'await (async')
    .replace('{ messages } = await json(request)', "messages = [{ role: 'user', content: await text(request) }]")
    .replace('JSON.stringify({ choices: [{ message }] })', 'message.content')
    .replace('.listen(process.env.PORT)', '(process.stdin, { end: console.log })');
  writeFiles(bank.options.repository, { 'any-name.mjs': source });
  renameSync(bank.bundle, join(bank.options.repository, 'suite'));
  const inside = (command: string, ...flags: string[]) =>
    bank.json(
      'harness',
      command,
      '--path',
      'bank',
      '--bundle',
      'bank/suite',
      ...flags,
      ...(command === 'run' ? ['--out', 'bank/out'] : []),
    );
  await recordAndReplay(bank, inside);
  expect((await inside('seal')).stderr).not.toContain('proved');
});
