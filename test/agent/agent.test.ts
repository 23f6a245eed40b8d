// What all Agents have in common, shown with a shell script in place of a CLI.
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { modelFree } from '../../src/agent/adapters/tuner/adapter.ts';
import { HOOK, openGate } from '../../src/agent/gate/gate.ts';
import { costOf } from '../../src/agent/prices.ts';
import { runAgent } from '../support/agents.ts';
import { Sandbox } from '../support/sandbox.ts';

const say = (event: object) => `echo '${JSON.stringify(event)}'`;
const STARTED = say({ type: 'started', conversation: null });
const FINISHED = say({ ending: 'finished', detail: '' });
const TOKENS = { input: 1000, output: 100, cacheRead: 300, cacheWrite: 100 };
const billed = (response: string, model: string, output = 100) =>
  say({ type: 'billed', response, model, tokens: { ...TOKENS, output } });

const run = (commands: string[], options = {}, machine = new Sandbox()) =>
  runAgent({ cli: 'tuner', model: null }, machine, {
    adapter: modelFree(['sh', '-c', commands.join('\n')]),
    ...options,
  });

test('each response is counted once, at its last figures, and one of unknown price is told apart', async () => {
  const bills = [billed('a', 'claude-sonnet-4-5', 1), billed('b', 'home-made'), billed('a', 'claude-sonnet-4-5')];
  expect((await run([STARTED, ...bills, FINISHED])).spent).toEqual({
    tokens: 3000,
    usd: 0.004965,
    unpricedTokens: 1500,
  });
  expect(await run([STARTED, ...bills, 'sleep 60'], { needsPrice: true })).toMatchObject({
    ending: 'unusable',
    detail: expect.stringContaining('"home-made" is not known'),
  });
});

test('a stated price comes first, a provider in the name is ignored, and long contexts and caches cost more', () => {
  const cost = (model: string, tokens = {}, prices = {}) => costOf(model, { ...TOKENS, ...tokens }, prices);
  expect(cost('anthropic/claude-sonnet-4-5')).toBeCloseTo(0.004965, 9);
  expect(cost('claude-sonnet-4-5', { cacheWriteHour: 100 })).toBeCloseTo(0.00519, 9);
  expect(cost('claude-sonnet-4-5', { input: 300_000 })).toBeCloseTo(1.80318, 9);
  expect(
    cost('claude-sonnet-4-5', {}, { 'x/claude-sonnet-4-5': { input: 1, output: 10, cacheRead: 0, cacheWrite: 5 } }),
  ).toBe(0.0025);
  expect(cost('constructor')).toBeNull();
});

test('a program that never starts is unusable, and one that breaks off has crashed', async () => {
  expect(await run(['echo no such option >&2; exit 3'])).toMatchObject({
    ending: 'unusable',
    detail: expect.stringContaining('status 3: no such option'),
  });
  expect(await run([], { adapter: modelFree(['/no/such/program']) })).toMatchObject({
    ending: 'unusable',
    detail: expect.stringContaining('/no/such/program'),
  });
  const crashed = await run([STARTED, 'printf \'{"type":\'; kill -9 $$']);
  expect([crashed.ending, crashed.captured()[0].capture_complete, crashed.captured().at(-1).gaps]).toEqual([
    'crashed',
    false,
    [expect.stringContaining('cut short'), expect.stringContaining('before it had finished')],
  ]);
});

test('a capture can be off, or fail, and the Session does not mind', async () => {
  const machine = new Sandbox();
  const off = await run([STARTED, FINISHED], { captureFolder: null, confined: true }, machine);
  expect([off.ending, statSync(join(machine.root, 'captures'), { throwIfNoEntry: false })]).toEqual([
    'finished',
    undefined,
  ]);
  writeFileSync(join(machine.root, 'captures'), '');
  expect(await run([STARTED, FINISHED], {}, machine)).toMatchObject({
    ending: 'finished',
    warnings: [expect.stringContaining('ENOTDIR')],
  });
});

test('200 MB of output, in lines, in one line and on stderr, leaves memory flat', async () => {
  const entry = { type: 'entry', entry: { type: 'message', agent: null, role: 'assistant', text: 'x'.repeat(10_000) } };
  const flood = [
    `yes '${JSON.stringify(entry)}' | head -n 20000`,
    "head -c 200000000 /dev/zero | tr '\\0' '{'; echo",
    'yes | head -c 200000000 >&2',
  ];
  const rss = () => Number(/VmRSS:\s+(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]) / 1024;
  await run([STARTED, flood[0].replace('20000', '2000'), FINISHED]);
  const samples = [rss()];
  const sampling = setInterval(() => samples.push(rss()), 20);
  const session = await run([STARTED, ...flood, billed('a', 'm'), FINISHED]).finally(() => clearInterval(sampling));
  expect(Math.max(...samples) - samples[0]).toBeLessThan(100);
  expect([session.ending, session.spent.tokens, session.captured().at(-1).gaps]).toEqual([
    'finished',
    1500,
    [expect.stringContaining('64 MiB'), expect.stringContaining('8 MiB')],
  ]);
});

test('the gate denies what is not granted and names what is; with a wrong pass, or once closed, it denies all', async () => {
  const adapter = { ...modelFree([]), tools: { read: ['Look'], shell: ['Run'], web: ['Fetch'] } };
  const gate = await openGate({
    adapter,
    grant: { abilities: ['read', 'shell'], isWatched: false },
    mcpServer: 'ours',
    site: {},
  });
  async function ask(tool_name: unknown, env = {}) {
    const input = JSON.stringify({ tool_name, tool_input: {} });
    const { stdout } = await execa(HOOK.command[0], HOOK.command.slice(1), {
      input,
      env: { ...gate.environment, ...env },
    });
    const { permissionDecision, permissionDecisionReason } = JSON.parse(stdout).hookSpecificOutput;
    return permissionDecisionReason ?? permissionDecision;
  }
  expect([await ask('Run'), await ask('ours__submit')]).toEqual(['allow', 'allow']);
  for (const tool of ['Fetch', 'NewInThisRelease', 'theirs__submit', 'ours__too__submit'])
    expect(await ask(tool)).toBe(`${tool} is not granted to this Session. It may use: Look, Run, ours__*.`);
  const refusals = [await ask(7), await ask('Run', { ASSAY_GATE_PASS: 'guess' })];
  gate.close();
  expect([...refusals, await ask('Run')]).toEqual(Array(3).fill(expect.stringContaining('cannot be asked')));
});
