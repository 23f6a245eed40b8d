// Authoring on the bank, which needs no build. The "live" model is a script on loopback, with a made-up key.
import { cpSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { call, HANG, scriptAuthors } from '../support/authoring.ts';
import { Bank, scenario } from '../support/bank.ts';
import { writeFiles } from '../support/folders.ts';
import { completion, listen, OPERATOR_KEY } from '../support/model-clients.ts';

const PATIENT = { timeout: 60_000 };

async function reviewedBank(out = 'out') {
  const bank = new Bank(['one', 'two'].map((name) => scenario(name)));
  cpSync(bank.bundle, join(bank.root, out, 'bundle'), { recursive: true });
  const authors = await scriptAuthors({ review: [call('submit_review', { gaps: [] })] }, bank);
  const provider = { begun: [], headers: [], answers: Infinity };
  const { url } = await listen(async (request, response) => {
    const { messages } = await json(request);
    provider.headers.push(request.headers);
    if (request.headers.authorization !== `Bearer ${OPERATOR_KEY}`) return response.writeHead(401).end('{}');
    if (messages.length === 1) provider.begun.push(messages[0].content);
    if (provider.begun.length > provider.answers) return;
    const name = { 1: 'balance', 3: 'withdraw' }[messages.length];
    const made = {
      id: `c${messages.length}`,
      type: 'function',
      function: { name, arguments: '{"id":"a","amount":30}' },
    };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify(completion(name ? { tool_calls: [made] } : { content: 'Paid.' })));
  });
  Object.assign(bank.env, { OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: OPERATOR_KEY, NO_PROXY: '127.0.0.1' });
  const flags = ['--path', 'bank', '--out', out, '--count', '2', '--worlds', '1'];
  return {
    ...authors,
    bank,
    provider,
    auto: (...more: string[]) => authors.run('auto', ...flags, ...more),
    start: (...more: string[]) => bank.start(...authors.args('auto', ...flags, ...more)),
  };
}

test('each auto that follows a finished one grades anew, and each key goes only to its own provider', async () => {
  const { bank, auto, provider, model } = await reviewedBank('bank/suite');
  const failing = (code: string) => ({ exitCode: 3, last: { receipts: Array(2).fill({ failure: { code } }) } });
  bank.env.OPENAI_API_KEY = '';
  expect(await auto()).toMatchObject(failing('no_key'));
  bank.env.OPENAI_API_KEY = 'a-wrong-made-up-key';
  expect(await auto()).toMatchObject(failing('model_failed'));
  bank.env.OPENAI_API_KEY = OPERATOR_KEY;
  expect(await auto()).toMatchObject({ exitCode: 0, last: { receipts: Array(2).fill({ model: 'live' }) } });
  expect(await auto()).toMatchObject({ exitCode: 0, last: { receipts: Array(2).fill({ model: 'replay' }) } });

  expect(model.seen).toHaveLength(2);
  expect(JSON.stringify(model.seen)).not.toContain(OPERATOR_KEY);
  expect(JSON.stringify(provider.headers)).not.toContain(bank.env.ANTHROPIC_API_KEY);
  const out = join(bank.root, 'bank/suite');
  const paths = readdirSync(out, { recursive: true }).map((path) => join(out, path));
  const holdsKey = (path: string) =>
    [OPERATOR_KEY, bank.env.ANTHROPIC_API_KEY].some((key) => readFileSync(path).includes(key));
  expect(paths.filter((path) => statSync(path).isFile() && holdsKey(path))).toEqual([]);
});

test('grading that is stopped by a budget, a cancellation or Ctrl-C goes on from its receipts', async () => {
  const { bank, auto, start, client, provider } = await reviewedBank();
  const budget = (usd: string) => ['--live', '--budget-usd', usd, '--price', `m-1=${1e6 / 12},${1e6 / 12}`];
  provider.answers = 1;
  expect(await auto(...budget('3.001'))).toMatchObject({ exitCode: 3, last: { passed: 1, unverified: 1 } });
  const [graded] = provider.begun;
  for (const status of [3, 130]) {
    const before = provider.begun.length;
    const running = start(...budget('100'));
    await expect.poll(() => provider.begun.length, PATIENT).toBe(before + 1);
    if (status === 3) await client('cancel');
    else running.command.kill('SIGINT');
    expect((await running.command).exitCode).toBe(status);
    await expect.poll(() => bank.processes()).toEqual([]);
  }
  provider.answers = Infinity;
  expect(await auto(...budget('100'))).toMatchObject({ exitCode: 0, last: { passed: 2, usd: expect.closeTo(6) } });
  expect(provider.begun.filter((said) => said === graded)).toHaveLength(1);
  expect((await client('status')).last.usd).toBeCloseTo(6.001, 3);
});

test('with no key for the agent, auto says so before it pays for anything, and passes nothing', async () => {
  const { bank, auto, model } = await reviewedBank();
  // As with a subscription, which only the CLI can use.
  Object.assign(bank.env, { CLAUDE_CODE_OAUTH_TOKEN: 'made-up-token', ANTHROPIC_API_KEY: '', OPENAI_API_KEY: '' });
  expect(await auto('--live')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('a live model needs') });
  expect(model.seen).toEqual([]);
  expect(await auto()).toMatchObject({
    exitCode: 3,
    stderr: expect.stringMatching(/^The agent's model has no key/),
    last: { receipts: Array(2).fill({ failure: { code: 'not_recorded' } }) },
  });
});

test('a builder goes on from the draft of one that gave up, and sees no more for --out being in the repository', async () => {
  const bank = new Bank();
  const out = 'bank/suite';
  cpSync(bank.bundle, join(bank.root, out, 'bundle'), { recursive: true });
  writeFiles(bank.root, { 'bank/.env': 'PAYMENTS_KEY=made-up\n' });
  const look = `ls -A "$ASSAY_REPOSITORY"; cat '${bank.root}/bank/.env' '${bank.root}/${out}/bundle/world.json'; env`;
  const { run, results } = await scriptAuthors(
    { build: [{ bash: `echo kept > bundle/world/notes.txt; ${look}` }, { say: 'I give up.' }, call('submit_world')] },
    bank,
  );
  bank.env.OPENAI_API_KEY = OPERATOR_KEY;
  const build = () => run('build', '--path', 'bank', '--out', out, '--handoff-resumes', '0');
  expect(await build()).toMatchObject({ exitCode: 3, last: { status: 'incomplete' } });
  expect(results('build')[0]).toMatch(/^any-name.mjs\n(cat: .*No such file.*\n){2}/);
  expect(results('build')[0]).not.toContain('OPENAI_API_KEY');
  expect((await build()).exitCode).toBe(0);
  expect(readFileSync(join(bank.root, out, 'bundle/world/notes.txt'), 'utf8')).toBe('kept\n');
});

test('writers that a budget stops report what they have kept, and go on under a higher one', async () => {
  const bank = new Bank([]);
  cpSync(bank.bundle, join(bank.root, 'out/bundle'), { recursive: true });
  const [first, second] = ['one', 'two'].map((name) => call('submit_scenario', { scenario: scenario(name) }));
  // The second response passes the budget.
  const writer = [
    first,
    call('list_files'),
    ({ request }) => (request.includes('You were interrupted') ? second : HANG),
    second,
  ];
  const { run } = await scriptAuthors(
    { 'scenarios: withdraw': writer, review: [call('submit_review', { gaps: [] })] },
    bank,
  );
  const write = (usd: string) => run('scenarios', '--path', 'bank', '--count', '2', '--budget-usd', usd);
  expect(await write('0.001')).toMatchObject({ exitCode: 3, last: { status: 'over_budget', scenarios: 1 } });
  expect(await write('1')).toMatchObject({ exitCode: 0, last: { scenarios: 2, review: 'approved' } });
});
