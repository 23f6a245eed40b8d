import { execa } from 'execa';
import { expect, test } from 'vitest';
import { allowedEnvironment } from '../../src/system/environment.ts';
import { packagePath } from '../../src/system/paths.ts';
import { tempFolder, writeFiles } from '../support/folders.ts';

// It embeds its pages before it listens, and each query as it comes.
const AGENT = `
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
async function ask(path, body) {
  const answer = await fetch(process.env.OPENAI_BASE_URL + path, { method: 'POST', body: JSON.stringify(body) });
  if (!answer.ok) throw (await answer.json()).error.message;
  return answer.json();
}
const embed = async (input) => (await ask('/embeddings', { input, dimensions: 256 })).data.map((each) => each.embedding);
const pages = readFileSync('pages.txt', 'utf8').split('\\n');
const index = await embed(pages);
async function search({ query }) {
  const [wanted] = await embed(query);
  const scores = index.map((page) => page.reduce((sum, value, at) => sum + value * wanted[at], 0));
  return pages[scores.indexOf(Math.max(...scores))];
}
createServer(async (request, response) => {
  const { messages } = await json(request);
  for (;;) {
    const answer = await ask('/chat/completions', { messages, tools: [{ function: { name: 'search' } }] });
    const { message } = answer.choices[0];
    const [call] = message.tool_calls ?? [];
    if (!call) return response.end(JSON.stringify(answer));
    messages.push(message, { role: 'tool', tool_call_id: call.id, content: await search(JSON.parse(call.function.arguments)) });
  }
}).listen(process.env.PORT);`;

const MODEL = `export default ({ messages: [question, , result] }) =>
  result ? { text: result.text } : { calls: [{ tool: 'search', arguments: { query: question.text } }] };`;

const file = (fields) => JSON.stringify({ format: 1, ...fields });
const STEP = { tool: 'search', arguments: { query: 'returns' } };

function library(between_scenarios) {
  const folder = tempFolder({
    'agent/agent.mjs': AGENT,
    'agent/pages.txt': 'Shipping is free.\nReturns take thirty days.',
    'model.mjs': MODEL,
    'bundle/contract.json': file({
      agent: 'library',
      summary: 'Answers from its pages.',
      interface: { kind: 'http', protocol: 'openai_chat', path: '/' },
      use_cases: ['Ask'],
      tools: [
        { name: 'search', description: 'Finds a page.', parameters: { type: 'object' }, entry: { mode: 'agent' } },
      ],
    }),
    'bundle/world.json': file({
      agent: { command: ['node', 'agent.mjs'], between_scenarios },
      probes: [{ name: 'a search', steps: [STEP] }],
    }),
    'bundle/sub_goals.json': file({ sub_goals: [{ name: 'found', what: 'The page on returns is found.' }] }),
    'bundle/checks/found.mjs': `export default (_, calls) => calls.some(({ result }) => result.includes('thirty'));`,
    'bundle/scenarios/returns.json': file({
      name: 'returns',
      use_case: 'Ask',
      tests: 'It finds the page.',
      user: { script: ['How long do returns take?'] },
      sub_goals: ['found'],
      solution: [STEP],
      solution_reply: 'Thirty days.',
    }),
  });
  const harness = (...args) =>
    execa(process.execPath, [packagePath('bin/assay'), 'harness', ...args, '--bundle', 'bundle', '--path', 'agent'], {
      cwd: folder,
      env: allowedEnvironment(/^$/),
      timeout: 50_000,
      extendEnv: false,
      reject: false,
      all: true,
    });
  return { folder, harness };
}

test('an agent that embeds its pages as it starts is proved, recorded and replayed', async () => {
  const { folder, harness } = library('restart');
  for (const args of [['seal'], ['run', '--record', 'all', '--model-script', 'model.mjs'], ['run']]) {
    const { exitCode, all } = await harness(...args);
    expect(exitCode, all).toBe(0);
  }

  writeFiles(folder, { 'agent/pages.txt': 'Shipping is dear.\nReturns take thirty days.' });
  const { exitCode, stdout } = await harness('run', '--json');
  expect(exitCode).toBe(3);
  expect(JSON.parse(stdout.split('\n').at(-1)).receipts[0].failure).toMatchObject({
    owner: 'model',
    code: 'not_recorded',
  });
}, 60_000);

test("a kept one is refused, since the probes' vectors would meet a real model's", async () => {
  const { exitCode, all } = await library('keep').harness('seal');
  expect(exitCode).toBe(2);
  expect(all).toContain('needs "between_scenarios": "restart"');
}, 60_000);
