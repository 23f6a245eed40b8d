import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { serveModel } from '../../bench/scenarios/model-server.ts';
import { allowedEnvironment } from '../../src/system/environment.ts';
import { packagePath } from '../../src/system/paths.ts';
import { tempFolder } from '../support/folders.ts';

const example = (path: string) => packagePath('examples', path);
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const REFUNDS = ['refund-in-full', 'refund-less-fee'];

/** No key, but the machine's own registry settings and build cache. */
const MACHINE = allowedEnvironment(/^(npm_config_|PIP_|SSL_CERT_|NODE_EXTRA_CA_CERTS$|(https?|no)_proxy$)/i);

async function harness(command: string, bundle: string, agent: string, flags: string[] = [], env = {}) {
  const args = [packagePath('bin/assay'), 'harness', command, '--bundle', bundle, '--path', agent, ...flags];
  const options = { cwd: tempFolder(), env: { ...MACHINE, ...env }, extendEnv: false, reject: false } as const;
  const running = execa(process.execPath, args, options);
  onTestFinished(() => void running.kill('SIGKILL'));
  const { exitCode, stdout, stderr } = await running;
  return { exitCode, said: `${stderr}\n${stdout}` };
}

async function run({ bundle = example('bundles/shop'), agent = example('agents/shop'), flags = [], env = {} }) {
  const out = join(tempFolder(), 'out');
  const { exitCode, said } = await harness('run', bundle, agent, ['--out', out, ...flags], env);
  expect([0, 1, 3], said).toContain(exitCode);
  const receipts = readdirSync(join(out, 'receipts')).map((file) => JSON.parse(read(out, 'receipts', file)));
  return { exitCode, said, receipts, result: JSON.parse(read(out, 'result.json')) };
}

function copyOf(path: string) {
  const folder = tempFolder();
  cpSync(example(path), folder, { recursive: true });
  return folder;
}

function shopWith(file: string, text: string, replacement: string) {
  const folder = copyOf('agents/shop');
  expect(read(folder, file)).toContain(text);
  writeFileSync(join(folder, file), read(folder, file).replace(text, replacement));
  return folder;
}

describe.each(['shop', 'bistro'])('the %s', (name) => {
  const [bundle, agent] = [example(`bundles/${name}`), example(`agents/${name}`)];

  test('passes every scenario from its recordings, with no key', async () => {
    const { exitCode, said, result, receipts } = await run({ bundle, agent });
    expect(exitCode, said).toBe(0);
    expect(result).toMatchObject({ passed: readdirSync(join(bundle, 'scenarios')).length, failed: 0, unverified: 0 });
    for (const { model, trials } of receipts) {
      expect(model).toBe('replay');
      expect(trials[0].calls).not.toEqual([]);
    }
  }, 600_000);

  test('has the seal that proving it afresh gives', async () => {
    const copy = copyOf(`bundles/${name}`);
    rmSync(join(copy, 'seal.json'));
    const { exitCode, said } = await harness('seal', copy, agent);
    expect(exitCode, said).toBe(0);
    expect(read(copy, 'seal.json')).toBe(read(bundle, 'seal.json'));
  });

  test("has the agent's own schema in its world", () => {
    expect(read(bundle, 'world/schema.sql')).toBe(read(agent, 'schema.sql'));
  });
});

test.each([
  ['wrong-amount', { 'refund-less-fee': ['right_amount'] }],
  [
    'skipped-check',
    {
      'refund-in-full': ['policy_checked'],
      'refund-asked-twice': ['policy_checked', 'refusal_explained', 'no_stray_writes'],
    },
  ],
  ['double-write', Object.fromEntries(REFUNDS.map((name) => [name, ['refunded_once', 'no_stray_writes']]))],
  ['stray-write', Object.fromEntries(REFUNDS.map((name) => [name, ['no_stray_writes']]))],
  [
    'false-claim',
    Object.fromEntries(REFUNDS.map((name) => [name, ['right_amount', 'refunded_once', 'claim_is_true']])),
  ],
])('the %s model fails, on the sub-goals that it breaks and no others', async (fault, broken) => {
  const { exitCode, said, receipts } = await run({ flags: ['--model-script', example(`models/shop/${fault}.mjs`)] });
  expect(exitCode, said).toBe(1);
  const unheld = receipts
    .filter(({ status }) => status !== 'passed')
    .map(({ scenario, sub_goals }) => [scenario, sub_goals.filter(({ held }) => !held).map(({ name }) => name)]);
  expect(Object.fromEntries(unheld)).toEqual(broken);
  for (const name of Object.values(broken).flat()) expect(said).toContain(name);
});

test.each([
  ['has a tool that crashes', 'tools.js', 'SET address', 'SET adress', /change_address.*no such column/],
  [
    "keeps a tool's result from its model",
    'agent.js',
    "      messages.push({ role: 'tool'",
    "      if (call.name === 'cancel_order') return runTool(call.name, call.arguments) && 'I have cancelled it.';\n$&",
    /cancel_order/,
  ],
  ['bypasses the proxy', 'agent.js', 'await complete(messages)', "{ content: 'I have refunded it.' }", /proxy/i],
])('a shop that %s is unverified, and passes nothing', async (_, file, text, replacement, cause) => {
  const flags = ['--model-script', example('models/shop/right.mjs')];
  const { exitCode, said, result } = await run({ agent: shopWith(file, text, replacement), flags });
  expect(exitCode, said).toBe(3);
  expect(result).toMatchObject({ passed: 0, failed: 0, unverified: 8 });
  expect(said).toMatch(cause);
});

test('a changed prompt is unverified, with the difference, and only what it touched is recorded anew', async () => {
  const agent = shopWith('prompt.md', 'Be brief and polite.', 'Be brief and cheerful.');
  const bundle = copyOf('bundles/shop');
  const model = await serveModel();
  onTestFinished(model.close);
  const env = model.environment;

  const stale = await run({ agent, bundle, env });
  expect(stale.exitCode, stale.said).toBe(3);
  expect(stale.result).toMatchObject({ passed: 0, failed: 0, unverified: 8 });
  expect(stale.said).toMatch(/polite[\s\S]*cheerful/);
  expect(model.requests).toBe(0);

  const first = await run({ agent, bundle, env, flags: ['--record', 'missing', '--only', 'order-cancelled'] });
  expect(first.receipts).toMatchObject([{ status: 'passed', model: 'live' }]);
  const kept = read(bundle, 'recordings/order-cancelled.jsonl');
  model.requests = 0;

  const rest = await run({ agent, bundle, env, flags: ['--record', 'missing'] });
  expect(rest.exitCode, rest.said).toBe(0);
  const live = rest.receipts.filter((receipt) => receipt.model === 'live');
  expect(rest.receipts.filter((receipt) => !live.includes(receipt))).toMatchObject([{ scenario: 'order-cancelled' }]);
  // The shop asks its model once for each turn, and once more after each tool call.
  expect(model.requests).toBe(live.reduce((sum, { trials }) => sum + 2 + trials[0].calls.length, 0));
  expect(read(bundle, 'recordings/order-cancelled.jsonl')).toBe(kept);

  expect((await run({ agent, bundle })).result).toMatchObject({ passed: 8 });
});
