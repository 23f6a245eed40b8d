import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Scenario } from '../../src/harness/bundle/scenario.ts';
import { Examiner } from '../../src/harness/grading/examiner.ts';
import { ExaminerProcess } from '../../src/harness/grading/examiner-process.ts';
import { tempFolder, writeFiles } from '../support/folders.ts';

const orders = [
  { id: 1, status: 'paid', items: ['tea'] },
  { id: 2, status: 'paid', items: [] },
];
const before = {
  orders: { key: ['id'], rows: orders },
  log: { key: [], rows: [{ line: 'a' }, { line: 'a' }, { line: 'b' }] },
};
const evidence = {
  before,
  changes: [
    { collection: 'orders', key: '[1]', before: orders[0], after: { ...orders[0], status: 'refunded' } },
    { collection: 'orders', key: '[3]', before: null, after: { id: 3 } },
    { collection: 'log', key: '[]', before: { line: 'a' }, after: null },
    { collection: 'made', key: '[]', before: null, after: { id: 9 } },
  ],
  calls: [
    { id: 'a', tool: 'find', arguments: {}, result: '{"total":5}', outcome: 'ok' },
    { id: 'b', tool: 'refund', arguments: { id: 1 }, result: 'done', outcome: 'ok' },
  ],
  transcript: [{ role: 'user', text: 'Hi', at: 1 }],
};
const scenarioNamed = (name = 'plain', fields = {}) =>
  Scenario.parse({
    format: 1,
    name,
    use_case: 'u',
    tests: 't',
    user: { script: ['Hi'] },
    sub_goals: ['goal'],
    solution: [],
    expected: { ids: [2, 1] },
    ...fields,
  });
const EVERYTHING = `export default (world, calls, expected) => JSON.stringify({
  orders: world.state('orders'), log: world.state('log'), made: [world.before('made'), world.state('made')],
  before: world.before('orders'), changes: world.changes, transcript: world.transcript,
  values: calls.map((call) => call.value), expected })`;

const folder = tempFolder({
  'checks/everything.mjs': EVERYTHING,
  'checks/fine.mjs': 'export default () => new Promise((resolve) => setTimeout(resolve, 30, true))',
  'scenarios/plain.json': '{}',
  'contract.json': '{}',
});
let examiner: Examiner;
let count = 0;
beforeAll(async () => {
  examiner = await Examiner.open(folder, { isConfined: true, limitMs: 1_500 });
});
afterAll(() => examiner.close());

function checkFrom(source: string) {
  const name = `check-${count++}`;
  writeFiles(folder, { [`checks/${name}.mjs`]: source });
  return name;
}
const verdicts = (...names: string[]) => examiner.check(names, scenarioNamed(), evidence);
function scenarioFrom(source: string, fields = {}) {
  const name = `scenario-${count++}`;
  writeFiles(folder, { [`scenarios/${name}.mjs`]: source });
  return scenarioNamed(name, fields);
}
const outcomeOf = (promise: Promise<unknown>) =>
  promise.then(
    () => 'fine',
    ({ failure }) => `${failure.owner}/${failure.code}`,
  );

test.each([
  ['undefined', true, 'fine', 'fine'],
  ['true', true, 'fine', 'fine'],
  ['" "', true, 'fine', 'fine'],
  ['"why not"', false, 'scenario/not_ready', 'scenario/setup_not_applied'],
  ['Promise.resolve("why not")', false, 'scenario/not_ready', 'scenario/setup_not_applied'],
  ['false', false, 'scenario/ready_broken', 'scenario/setup_not_applied'],
  ...['0', '1', '[]', '({})', 'null', '1n'].map((v) => [
    v,
    null,
    'scenario/ready_broken',
    'scenario/setup_not_applied',
  ]),
  ['{ throw new Error("no") }', null, 'scenario/ready_broken', 'scenario/setup_broken'],
])('what it means to return %s', async (value, held, ready, setup) => {
  const [verdict] = await verdicts(checkFrom(`export default () => ${value}`));
  const scenario = scenarioFrom(`export const ready = () => ${value}; export const setup = ready`);
  expect(verdict.held).toBe(held);
  expect(await outcomeOf(examiner.requireReady(scenario, before))).toBe(ready);
  expect(await outcomeOf(examiner.setupOf(scenario, before))).toBe(setup);
});

describe('a check', () => {
  test('sees the world before and after, the calls and what is expected', async () => {
    const [{ reason, ...verdict }] = await verdicts('everything');
    expect(verdict).toEqual({ name: 'everything', held: false, judged: false });
    expect(JSON.parse(reason)).toEqual({
      orders: [{ id: 1, status: 'refunded', items: ['tea'] }, orders[1], { id: 3 }],
      log: [{ line: 'a' }, { line: 'b' }],
      made: [[], [{ id: 9 }]],
      before: orders,
      changes: evidence.changes,
      transcript: evidence.transcript,
      values: [{ total: 5 }, 'done'],
      expected: { ids: [2, 1] },
    });
  });

  test.each([
    ['', /no function as its "default" export/],
    ['export default (', /SyntaxError/],
    ['\nexport default (world) => world.state("order")', /no collection "order"; there are: orders, log, made.*line 2/],
    ['export default (world) => world.before("constructor")', /no collection "constructor"/],
    ['export default () => process.exit(0)', /ended its process with status 0/],
    ['export default () => { for (;;); }', /did not finish in 1.5 s/],
    ['export default () => new Promise(() => {})', /did not finish/],
    ['export default () => { console.log("junk") }', /printed "junk/],
    ['export default () => { for (;;) process.stdout.write("x".repeat(1e4)) }', /printed "xxx/],
    ['export default () => { Promise.reject(new Error("late")) }', /ended its process/],
    ['export default () => { Array.prototype.map = () => [] }', /TypeError/],
    ['export default (world) => { world.before("orders")[0].items.pop() }', /TypeError/],
  ])('is broken, and harms no other: %s', async (source, reason) => {
    const [first, broken, next] = await verdicts('everything', checkFrom(source), 'everything');
    expect(broken).toMatchObject({ held: null, reason: expect.stringMatching(reason) });
    expect(next).toEqual(first);
  });

  test('is broken if its file is missing', async () => {
    expect(await verdicts('absent')).toMatchObject([{ held: null, reason: 'checks/absent.mjs is missing' }]);
  });

  test('may reorder and empty what it is given, for itself alone', async () => {
    const meddler = checkFrom(`export default (world, calls, expected) => {
      world.before('orders').reverse(); world.state('log').pop(); expected.ids.sort(); calls[0].value.total = 0;
      world.changes[0].after.status = 'x'; world.transcript.pop(); console.error('a note') }`);
    const [first, meddled, next] = await verdicts('everything', meddler, 'everything');
    expect(meddled.held).toBe(true);
    expect(next).toEqual(first);
  });

  test('cannot break the next with a timer that it leaves behind', async () => {
    const careless = checkFrom('export default () => { setTimeout(() => process.exit(1), 20) }');
    expect(await verdicts(careless, 'fine')).toMatchObject([{ held: true }, { held: true }]);
  });

  test('sees nothing else of the bundle, writes nothing, and has none of our environment', async () => {
    const looker = checkFrom(`import fs from 'node:fs';
      const here = (path) => new URL(path, import.meta.url);
      export default () => {
        try { fs.writeFileSync(here('x'), '') } catch ({ code }) {
          return JSON.stringify([code, fs.readdirSync(here('..')), 'VITEST' in process.env]) } }`);
    expect(JSON.parse((await verdicts(looker))[0].reason)).toEqual(['EROFS', ['checks', 'scenarios'], false]);
  });

  test('is loaded anew when it, or a file that it imports, has been edited', async () => {
    writeFiles(folder, { 'checks/lib/words.mjs': 'export const word = "one"' });
    const name = checkFrom('import { word } from "./lib/words.mjs"; export default () => word');
    expect((await verdicts(name))[0].reason).toBe('one');
    writeFiles(folder, { 'checks/lib/words.mjs': 'export const word = "two"' });
    expect((await verdicts(name))[0].reason).toBe('two');
    writeFiles(folder, { [`checks/${name}.mjs`]: 'export default () => "three"' });
    expect((await verdicts(name))[0].reason).toBe('three');
  });
});

describe('a setup', () => {
  test('adds its edits to the list, and reads the world as edited so far', async () => {
    const listed = { put: 'orders', row: { id: 3, status: 'new' } };
    const scenario = scenarioFrom(
      `export async function setup(world) {
        const row = {};
        for (row.id of [4, 5]) world.put('orders', row);
        world.change('orders', { status: 'paid' }, { status: 'sent' });
        world.drop('orders', { id: 1 });
        world.put('log', { line: world.state('orders').map(({ id, status = '' }) => id + status).join() });
      }`,
      { setup: [listed] },
    );
    expect(await examiner.setupOf(scenario, before)).toEqual([
      listed,
      { put: 'orders', row: { id: 4 } },
      { put: 'orders', row: { id: 5 } },
      { change: 'orders', where: { status: 'paid' }, set: { status: 'sent' } },
      { drop: 'orders', where: { id: 1 } },
      { put: 'log', row: { line: '2sent,3new,4,5' } },
    ]);
    expect(await outcomeOf(examiner.requireReady(scenario, before))).toBe('fine');
  });

  test.each([
    '',
    'export const setUp = () => {}',
    'export const setup = (world) => world.put("orders", 5)',
    'export const setup = (world) => world.drop("orders", { id: undefined })',
  ])('is broken: %s', async (source) => {
    expect(await outcomeOf(examiner.setupOf(scenarioFrom(source), before))).toBe('scenario/setup_broken');
  });

  test('is the list alone without a function', async () => {
    const setup = [{ drop: 'log', where: {} }];
    expect(await examiner.setupOf(scenarioNamed('plain', { setup }), before)).toEqual(setup);
    expect(await examiner.setupOf(scenarioFrom('export function ready() {}', { setup }), before)).toEqual(setup);
  });
});

test('concurrent scenarios each get their own evidence, from one process', async () => {
  const name = checkFrom('export default (world) => String(world.state("a")[0].n) + world.state("orders").length');
  await verdicts('fine');
  const start = vi.spyOn(ExaminerProcess, 'start');
  onTestFinished(() => start.mockRestore());
  const numbers = Array.from({ length: 200 }, (_, n) => Math.floor(n / 2));
  const all = numbers.map((n) =>
    examiner.check([name], scenarioNamed(), { ...evidence, before: { ...before, a: { key: [], rows: [{ n }] } } }),
  );
  expect((await Promise.all(all)).map(([{ reason }]) => reason)).toEqual(numbers.map((n) => `${n}3`));
  expect(start).not.toHaveBeenCalled();
  expect((await verdicts(name))[0].reason).toMatch(/no collection "a"/);
});

test('the process is replaced once it has loaded many files, and not for each', async () => {
  const start = vi.spyOn(ExaminerProcess, 'start');
  onTestFinished(() => start.mockRestore());
  for (let n = 0; n < 1_000; n++) await examiner.requireReady(scenarioFrom('export function ready() {}'), before);
  expect(start).toHaveBeenCalledOnce();
});

test('a collection that has not changed is not sent again', async () => {
  const name = checkFrom(`let last; export default (world) => {
    const [row] = world.before('orders'); const isSame = row === last; last = row; return String(isSame) }`);
  await verdicts(name);
  const other = { ...evidence, before: { ...structuredClone(before), log: { key: [], rows: [] } } };
  expect((await examiner.check([name], scenarioNamed(), other))[0].reason).toBe('true');
});

test.each([true, false])('checks/ may be made, and made anew, after the start (confined: %s)', async (isConfined) => {
  const bundle = tempFolder();
  const own = await Examiner.open(bundle, { isConfined });
  onTestFinished(() => own.close());
  for (const name of ['first', 'second']) {
    rmSync(join(bundle, 'checks'), { recursive: true, force: true });
    writeFiles(bundle, { [`checks/${name}.mjs`]: 'export default () => true' });
    expect(await own.check([name], scenarioNamed(), evidence)).toMatchObject([{ held: true }]);
  }
  await own.close();
  expect(await outcomeOf(own.check(['second'], scenarioNamed(), evidence))).toBe('infrastructure/examiner_failed');
});
