// `assay harness seal` and `run`. A "live" model here is a script on loopback, with a made-up key.
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { Bank, scenario } from '../support/bank.ts';
import { writeFiles } from '../support/folders.ts';
import { completion, listen, OPERATOR_KEY } from '../support/model-clients.ts';

const NAMES = ['four', 'one', 'three', 'two'];

/** `amountFor` is given the user's words and how often they have come; a promise that never settles hangs the model. */
async function liveBank(amountFor = (_said: string, _times: number): number | Promise<number> => 30) {
  const bank = new Bank(NAMES.map((name) => scenario(name, { must_pass: name === 'four' })));
  const begun: string[] = [];
  const model = { amountFor };
  const { url } = await listen(async (request, response) => {
    const { messages } = await json(request);
    const said = messages[0].content;
    if (messages.length === 1) begun.push(said);
    const amount = await model.amountFor(said, begun.filter((each) => each === said).length);
    const name = { 1: 'balance', 3: 'withdraw' }[messages.length];
    const call = {
      id: `c${messages.length}`,
      type: 'function',
      function: { name, arguments: JSON.stringify({ id: 'a', amount }) },
    };
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify(completion(name ? { tool_calls: [call] } : { content: 'Paid.' })));
  });
  Object.assign(bank.env, { OPENAI_BASE_URL: `${url}/v1`, OPENAI_API_KEY: OPERATOR_KEY });
  expect((await bank.harness('seal')).last).toEqual({ sealed: true, problems: [] });
  return { bank, begun, model, live: (...flags: string[]) => bank.harness('run', '--live', '--worlds', '1', ...flags) };
}

test('an edit unseals a bundle until it is proved again; a change of layout does not', async () => {
  const bank = new Bank([scenario('one'), scenario('two')]);
  expect(await bank.harness('run')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('is not sealed') });
  await bank.harness('seal');
  const check = readFileSync(join(bank.bundle, 'checks/paid.mjs'), 'utf8');
  bank.put({
    'scenarios/one.json': `\uFEFF${JSON.stringify(scenario('one'), null, '\t').replaceAll('\n', '\r\n')}`,
    'checks/paid.mjs': check.replace('\n', '\r\n'),
    'README.md': 'Ours.',
    'checks/.DS_Store': '',
  });
  expect(await bank.harness('run')).toMatchObject({
    exitCode: 3,
    last: { unverified: 2, receipts: Array(2).fill({ failure: { code: 'not_recorded' } }) },
  });

  bank.put({ 'scenarios/one.json': scenario('one', { tests: 'It  looks, and pays 30.' }) });
  expect(await bank.harness('run')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('scenarios/one.json has changed'),
  });
  expect((await bank.harness('seal')).stderr.match(/^\w+(?=: proved)/gm)).toEqual(['one']);
  bank.put({ 'checks/paid.mjs': 'export default () => true;' });
  expect(await bank.harness('seal')).toMatchObject({ exitCode: 2, last: { sealed: false } });
  expect((await bank.harness('run')).exitCode).toBe(2);
});

test('a bundle with a credential or a link is not sealed, and the credential is not shown', async () => {
  const bank = new Bank().put({ 'world/a.txt': 'from-the-env-file-1', 'world/b.txt': `sk-ant-${'aB3'.repeat(20)}` });
  writeFiles(bank.options.repository, { '.env': 'DB_PASSWORD="from-the-env-file-1"\r\n' });
  const { last } = await bank.harness('seal');
  expect(last.problems).toEqual([
    expect.stringMatching(/^world\/a.txt holds a cred/),
    expect.stringMatching(/^world\/b.txt holds a model/),
  ]);
  expect(JSON.stringify(last)).not.toMatch(/env-file|aB3/);
  symlinkSync(bank.root, join(bank.bundle, 'world/link'));
  expect(await bank.harness('seal')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('is a link') });
});

test('a scenario is not passed over for the case of its ending', async () => {
  const { exitCode, stderr } = await new Bank().put({ 'scenarios/more.JSON': scenario('more') }).harness('seal');
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining('more.JSON must end in .json')]);
});

test('trials give pass^k, and against a baseline only a regression or a must-pass scenario fails the run', async () => {
  const { bank, model, live } = await liveBank((said, times) => (said.includes('one') && times % 4 === 2 ? 31 : 30));
  const first = await live('--trials', '4', '--out', 'before');
  expect(first).toMatchObject({
    exitCode: 1,
    last: { passed: 3, failed: 1, tokens: 16 * 3 * 12, reliability: { k: 4, pass_k: 0.75 } },
  });
  const receipt = JSON.parse(readFileSync(join(bank.root, 'before/receipts/one.json'), 'utf8'));
  expect(receipt).toMatchObject({
    passed: 3,
    failed: 1,
    failure: { owner: 'agent', message: 'paid: the balance is wrong' },
  });
  expect(receipt.trials[1]).toMatchObject({
    calls: [{ tool: 'balance' }, { outcome: 'ok' }],
    changes: [{ after: { balance: 69 } }],
  });
  expect(readFileSync(join(bank.root, 'before/junit.xml'), 'utf8')).toContain('the balance is wrong');
  expect(existsSync(join(bank.bundle, 'recordings'))).toBe(false);

  const again = () => live('--trials', '4', '--baseline', 'before');
  expect(await again()).toMatchObject({ exitCode: 0, last: { status: 'passed', failed: 1 } });
  model.amountFor = (said, times) => (said.includes('four') && times % 4 === 0 ? 31 : 30);
  expect((await again()).exitCode).toBe(1);
  model.amountFor = (said) => (said.includes('four') ? 30 : 31);
  expect(await again()).toMatchObject({ exitCode: 1, last: { baseline: { regressed: true } } });
});

test('a budget stops a live run with a receipt for each scenario, and a higher one goes on from there', async () => {
  const { bank, begun, model, live } = await liveBank((said) => (said.includes('three') ? new Promise(() => {}) : 30));
  expect(await live('--budget-usd', '1')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('"m-1" is not known'),
  });
  const priced = (usd: string) =>
    live('--budget-usd', usd, '--price', `m-1=${1e6 / 12},${1e6 / 12}`, '--out', 'priced');
  const { exitCode, last } = await priced('5.5');
  expect([exitCode, last]).toMatchObject([3, { passed: 2, unverified: 2, usd: expect.closeTo(6) }]);
  expect(last.receipts[2].failure).toMatchObject({
    code: 'not_run',
    message: expect.stringContaining('--budget-usd 5.5'),
  });
  expect(readdirSync(join(bank.root, 'priced/receipts'))).toHaveLength(4);

  model.amountFor = () => 30;
  begun.length = 0;
  expect(await priced('100')).toMatchObject({ exitCode: 0, last: { passed: 4, usd: expect.closeTo(12) } });
  expect(begun).toHaveLength(2);
});

test('after kill -9 nothing is left running or looks passed, and only an unchanged agent keeps its receipts', async () => {
  const { bank, begun, model, live } = await liveBank();
  async function killedThenRun(change = () => {}) {
    model.amountFor = (said) => (said.includes('two') ? new Promise(() => {}) : 30);
    begun.length = 0;
    const command = bank.assay('harness', 'run', '--bundle', 'bundle', '--path', 'bank', '--live', '--worlds', '1');
    await expect.poll(() => begun.length).toBe(4);
    await new Promise((resolve) => setTimeout(resolve, 2_000));
    command.kill('SIGKILL');
    await expect.poll(() => bank.processes(), { timeout: 5_000 }).toEqual([]);
    expect(existsSync(join(bank.root, 'assay-results/result.json'))).toBe(false);
    model.amountFor = () => 30;
    change();
    expect((await live()).last).toMatchObject({ status: 'passed', passed: 4 });
    return begun.length - 4;
  }
  expect([await killedThenRun(), await killedThenRun(() => bank.edit('/* turn */', '// changed'))]).toEqual([1, 4]);
});

test("an agent's own error or silence fails it, a crash in a scenario does not, and the next scenario has a new world", async () => {
  const { bank, live } = await liveBank();
  bank.edit(
    '/* turn */',
    `const said = messages[0].content;
    if (said.includes('four')) return response.writeHead(500).end('oops');
    if (said.includes('one')) return;
    if (said.includes('three') && messages.length === 5) process.exit(1);`,
  );
  const { exitCode, stderr, last } = await live('--turn-timeout', '1.5');
  expect([exitCode, last.receipts.map(({ status, failure }) => [status, failure?.owner])]).toEqual([
    1,
    [
      ['failed', 'agent'],
      ['failed', 'agent'],
      ['unverified', 'environment'],
      ['passed', undefined],
    ],
  ]);
  expect(stderr.match(/verified 3 runtime tools/g)).toHaveLength(4);
});

test("a silence that is the model's is not the agent's, and what wrecked a store is not tried again", async () => {
  const { bank, begun, live } = await liveBank((said) => (said.includes('one') ? new Promise(() => {}) : 30));
  bank.edit(
    '/* turn */',
    "if (messages[0].content.includes('two') && messages.length === 5) writeFileSync(process.env.BANK, '{');",
  );
  const { last } = await live('--only', 'one', '--only', 'two', '--turn-timeout', '2');
  expect(last.receipts.map(({ failure }) => failure.owner)).toEqual(['model', 'environment']);
  expect(begun).toHaveLength(2);
});

test('an agent that fails for want of the network is not blamed', async () => {
  const { bank, live } = await liveBank();
  const failure = "return response.writeHead(500).end('getaddrinfo EAI_AGAIN rates.example')";
  bank.edit('/* turn */', `if (messages[0].content.includes('one')) ${failure};`);
  expect(await live('--only', 'one')).toMatchObject({
    exitCode: 3,
    last: { receipts: [{ failure: { code: 'host_blocked' } }] },
  });
});

test.each([
  [['--live'], /needs OPENAI_API_KEY/],
  [['--only', 'absent'], /no such scenario/],
  [['--path', 'absent'], /absent is not a folder/],
  [['--model-script', 'absent.mjs'], /absent.mjs cannot be loaded/],
  [['--baseline', 'absent'], /baseline absent\/result.json does not exist/],
  [['--baseline', 'assay-results'], /replace its own --baseline/],
  [['--out', 'mine'], /receipts is not from a run of Assay/],
])('run %j is refused', async (flags, cause) => {
  const bank = new Bank();
  writeFiles(bank.root, { 'mine/receipts/tax.pdf': '' });
  await bank.harness('seal');
  expect(await bank.harness('run', ...flags)).toMatchObject({
    exitCode: 2,
    lines: [],
    stderr: expect.stringMatching(cause),
  });
  expect(existsSync(join(bank.root, 'mine/receipts/tax.pdf'))).toBe(true);
});
