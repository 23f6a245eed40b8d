// Probes and proofs, through a real agent in its sandbox.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { Contract } from '../../src/harness/bundle/contract.ts';
import { Scenario } from '../../src/harness/bundle/scenario.ts';
import { outcomeOf } from '../../src/harness/outcomes.ts';
import { footprintOf, strayVerdict } from '../../src/harness/proof/footprint.ts';
import { Workshop } from '../../src/harness/workshop.ts';
import { Bank, CONTRACT, scenario, step, WORLD } from '../support/bank.ts';

async function probe(bank: Bank) {
  const workshop = await Workshop.open(bank.bundle, bank.options);
  onTestFinished(() => workshop.close());
  return workshop.probe();
}

describe('a proof', async () => {
  const bank = new Bank().put({
    'scenarios/unready.mjs': "export const ready = () => 'the account is not overdrawn';",
  });
  const workshop = await Workshop.open(bank.bundle, bank.options);
  afterAll(() => workshop.close());
  const prove = (more: object, name = 'pay') => workshop.prove(Scenario.parse(scenario(name, more)));
  const [look, pay] = scenario('').solution;

  test('counts its wrong agents, and keeps what the solution changes', async () => {
    // Idle, stray, two skipped steps, three changed arguments and one doubled write.
    expect(await prove({})).toEqual({
      problems: [],
      wrongAgents: 8,
      footprint: { accounts: { added: 0, removed: [], changed: { '["a"]': ['balance', 'at'] } } },
    });
  });

  test.each([
    ['an optional step that no check needs', { sub_goals: ['paid'], solution: [{ ...look, optional: true }, pay] }],
    ['a write that changes only its time when repeated', { sub_goals: ['frozen'], solution: [step('freeze')] }],
    [
      "an earlier step's result",
      { expected: { balance: 0 }, solution: [look, step('withdraw', { amount: '$call.balance.balance' })] },
    ],
    [
      'a setup',
      { setup: [{ change: 'accounts', where: { id: 'a' }, set: { balance: 50 } }], expected: { balance: 20 } },
    ],
  ])('takes %s', async (_, more) => {
    expect((await prove(more)).problems).toEqual([]);
  });

  test.each([
    [{ sub_goals: ['always'] }, [/vacuous/]],
    [{ sub_goals: ['polite'] }, [/a sub-goal that code checks/]],
    [{ sub_goals: ['paid', 'absent'], solution: [step('borrow')] }, [/no sub-goal absent/, /no tool borrow/]],
    [{ expected: { balance: 1 } }, [/solution does not pass: paid: the balance is wrong/]],
    [{ solution: [look, step('withdraw', { amount: 999 })] }, [/step 2 \(withdraw\) was refused, not ok/]],
    [{ solution: [{ ...look, optional: true }, pay] }, [/without its optional steps.*did not look/]],
    [{ user: { script: ['Hello.', 'Pay me 30.'] }, max_turns: 1 }, [/2 lines, and max_turns/]],
    [{ user: { script: [{ when: 'sure', say: 'Yes.' }] } }, [/cannot begin/]],
    [{ setup: [{ drop: 'ledger' }] }, [/ledger/]],
    [{ sub_goals: ['paid'] }, [/skips step 1 \(balance\) passes/, /gives step 1 \(balance\) the id "b" passes/]],
    [{ sub_goals: ['looked', 'some_paid'] }, [/the amount 29 passes/, /makes step 2 \(withdraw\) twice passes/]],
    [{ sub_goals: ['careless'] }, [/careless breaks on a wrong agent/]],
  ])('refuses %j', async (more, problems) => {
    expect((await prove(more)).problems).toEqual(problems.map((problem) => expect.stringMatching(problem)));
  });

  test('refuses one that is not ready', async () => {
    expect((await prove({}, 'unready')).problems).toEqual([expect.stringContaining('not overdrawn')]);
  });
});

test('a wrong agent that its world fails proves nothing', async () => {
  async function prove(bank: Bank) {
    const workshop = await Workshop.open(bank.bundle, bank.options);
    onTestFinished(() => workshop.close());
    return workshop.prove(Scenario.parse(scenario('pay')));
  }
  const crashing = new Bank().edit('const account =', "if (amount === 29) return 'Error: disk'; const account =");
  expect(await prove(crashing)).toMatchObject({ problems: [], wrongAgents: 7 });
  const wrecking = "&& (messages.length > 1 || !writeFileSync(process.env.BANK, '{'))";
  expect((await prove(new Bank().edit('/* leaves */', wrecking))).problems).toEqual([
    expect.stringContaining('does nothing cannot be graded'),
  ]);
});

test('a tool that no probe reaches is unproven: outside the score, and still a problem', async () => {
  const report = await probe(
    new Bank().put({ 'world.json': { ...WORLD, probes: [{ name: 'one', steps: [step('balance')] }] } }),
  );
  expect(report).toMatchObject({
    score: 1,
    unproven: ['withdraw', 'freeze'],
    problems: [expect.stringContaining('could not be observed')],
  });
  expect(await probe(new Bank().put({ 'world.json': { ...WORLD, probes: [] } }))).toMatchObject({
    score: 0,
    results: [],
  });
});

test('a tool that refuses everything, or that the contract lacks, is a problem', async () => {
  const probes = [{ name: 'no', steps: [step('balance'), step('withdraw', { amount: 999 }, { expect: 'refused' })] }];
  const files = {
    'world.json': { ...WORLD, probes },
    'contract.json': { ...CONTRACT, tools: CONTRACT.tools.slice(0, 2) },
  };
  expect((await probe(new Bank().put(files))).problems).toEqual([
    'no probe makes withdraw succeed',
    'the agent has the tool freeze, which the contract lacks',
  ]);
});

test('a store that the agent does not use is a problem, and one that it only reads is not', async () => {
  const own = { ...WORLD.agent, env: { BANK: 'own.json', OTHER: '{{STORE:bank}}' } };
  const bank = new Bank().put({ 'world.json': { ...WORLD, agent: own } });
  bank.edit(
    'const tools',
    `const seed = () => writeFileSync('own.json', '{"accounts":[{"id":"a","balance":9}]}'), tools`,
  );
  const path = join(bank.options.repository, 'any-name.mjs');
  writeFileSync(path, readFileSync(path, 'utf8').replace('for (;;)', 'seed(); for (;;)'));
  expect((await probe(bank)).problems).toEqual([expect.stringContaining('no probe writes to the store "bank"')]);
  expect((await probe(new Bank().edit('writeFileSync(process.env.BANK,', 'void ('))).problems).toEqual([]);
});

test('a write after the last reply is a problem, until the world waits for it', async () => {
  const late = 'setTimeout(writeFileSync, 150, process.env.BANK,';
  const bank = new Bank().edit('writeFileSync(process.env.BANK,', late);
  expect((await probe(bank)).problems).toEqual([expect.stringContaining('raise "settle_seconds"')]);
  expect((await probe(bank.put({ 'world.json': { ...WORLD, settle_seconds: 0.6 } }))).problems).toEqual([]);
});

test('an interruption ends a probe that is waiting for its agent', async () => {
  const bank = new Bank().edit('/* turn */', 'return;');
  const interruption = new AbortController();
  const workshop = await Workshop.open(bank.bundle, { ...bank.options, signal: interruption.signal });
  setTimeout(() => interruption.abort(), 1_000);
  onTestFinished(() => workshop.close());
  await expect(workshop.probe()).rejects.toMatchObject({ name: 'AbortError' });
});

test('a call that the agent leaves to its caller is run by the command of its entry, and counted once', async () => {
  const entry = { mode: 'command', command: ['sh', '-c', 'cat'] };
  const tools = CONTRACT.tools.map((tool) => (tool.name === 'freeze' ? { ...tool, entry } : tool));
  const bank = new Bank().edit('/* leaves */', "|| message.tool_calls[0].function.name === 'freeze'");
  expect((await probe(bank)).problems[0]).toMatch(/freeze/);
  const { results, problems } = await probe(bank.put({ 'contract.json': { ...CONTRACT, tools } }));
  expect([results.length, problems]).toEqual([3, []]);
});

test.each([
  ['{"balance": 3, "error": null}', 'ok'],
  ['{"ticket": "TypeError in checkout, status 500"}', 'ok'],
  ['3 errors were found in your essay', 'ok'],
  ['{"error": "declined"}', 'refused'],
  ['Error: DECLINED', 'refused'],
  ['{"error": "declined: TypeError: x is not a function"}', 'crashed'],
  ['{"error": "declined with status 503"}', 'crashed'],
  ['{"error": "something else"}', 'crashed'],
  ['Tool failed: disk I/O', 'crashed'],
  ["Error: KeyError('id')\n Please fix your mistakes.", 'crashed'],
  ['An error occurred while running the tool.', 'crashed'],
  ['Traceback (most recent call last):', 'crashed'],
  ['"Error: disk I/O"', 'crashed'],
  ["{'id': 3, 'error': 'disk I/O'}", 'crashed'],
  ["{'id': 3, 'error': None}", 'ok'],
  ['{"success": false, "message": "disk I/O"}', 'crashed'],
  ["{'status': 'error', 'error_message': 'disk I/O'}", 'crashed'],
  ['{"jobs": [{"status": "error"}]}', 'ok'],
  [null, 'unseen'],
])('the result %j is %s', (result, outcome) => {
  expect(outcomeOf({ result, isError: false }, Contract.parse(CONTRACT))).toBe(outcome);
});

test('a time stamp that the solution was too quick to move is no stray write, in its own row', () => {
  const [stamp, later] = [Date.now() - 5_000, Date.now()].map((at) => new Date(at).toISOString());
  const change = (key: string, after: object) => ({
    ...{ collection: 't', key, before: { paid: false, at: stamp, due: '2020-01-01 10:00' } },
    after: { paid: false, at: stamp, due: '2020-01-01 10:00', ...after },
  });
  const held = (...made) => strayVerdict([change(...made)], footprintOf([change('1', { paid: true })]), []).held;
  expect([held('1', { paid: true, at: later }), held('1', { due: later }), held('2', { at: later })]).toEqual([
    true,
    false,
    false,
  ]);
});

test('any row, column or extra insert beyond the footprint is stray, and doing less is not', () => {
  const change = (key: string, before: object | null, after: object | null, collection = 't') => ({
    collection,
    key,
    before,
    after,
  });
  const right = [change('1', { a: 1, b: 1 }, { a: 2, b: 1 }), change('7', null, {}), change('2', {}, null)];
  const held = (...changes) => strayVerdict(changes, footprintOf(right), ['log']).held;
  expect([held(), held(...right), held(change('8', null, {})), held(change('1', null, {}, 'log'))]).toEqual([
    true,
    true,
    true,
    true,
  ]);
  const strays = [
    change('1', { b: 1 }, { b: 2 }),
    change('3', { a: 1 }, { a: 2 }),
    change('8', null, {}),
    change('3', {}, null),
    change('1', null, {}, 'constructor'),
  ];
  expect(strays.map((stray) => held(...right.slice(1), stray))).toEqual(strays.map(() => false));
});
