import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { WorldPlan } from '../../src/harness/bundle/world-plan.ts';
import { Worlds } from '../../src/harness/world/worlds.ts';
import { tempFolder } from '../support/folders.ts';

// An agent that evaluates what it is sent, so that a test can look around from inside.
const SERVER = `
const fs = require('node:fs');
const { text } = require('node:stream/consumers');
const sh = (script) => require('node:child_process').execSync(script).toString();
const atStart = eval(process.env.AT_START ?? 'null');
require('node:http').createServer(async (request, response) => {
  if (request.url === '/health') return response.writeHead(Number(process.env.HEALTH ?? 200)).end();
  const body = await text(request);
  if (request.url === '/tool') return response.writeHead(JSON.parse(body).status).end('said');
  response.end(JSON.stringify((await Promise.resolve().then(() => eval(body)).catch((error) => error.code ?? error.message)) ?? null));
}).listen(process.env.PORT, '127.0.0.1');`;
const command = ['node', 'any name.cjs'];

async function prepare(
  plan = {},
  { files = {}, bundle = tempFolder(), repository = tempFolder({ 'any name.cjs': SERVER, ...files }), ...options } = {},
) {
  const whole = WorldPlan.parse({ format: 1, ...plan, agent: { command, ...plan.agent } });
  const worlds = await Worlds.prepare(bundle, whole, {
    repository,
    isConfined: true,
    isServer: true,
    allowedHosts: [],
    warn() {},
    ...options,
  });
  onTestFinished(() => worlds.close());
  return Object.assign(worlds, { repository });
}

async function started(worlds, setup = []) {
  const world = await (await worlds).open((request, response) => response.end(`model ${request.url}`));
  await world.reset(setup);
  const ask = async (body) =>
    json(await world.agent.request({ method: 'POST', path: '/', body, signal: AbortSignal.timeout(9_000) }));
  return Object.assign(world, { ask });
}

const failureOf = (promise) =>
  promise.then(
    () => null,
    (error) => error.failure,
  );

beforeEach(() => void vi.stubEnv('ASSAY_CACHE_DIR', tempFolder()));
afterEach(() => vi.unstubAllEnvs());

describe.each([true, false])('confined: %s', (isConfined) => {
  test("the agent has the model's address and none of the operator's or repository's secrets", async () => {
    vi.stubEnv('OPENAI_API_KEY', 'the-operators-key');
    vi.stubEnv('DATABASE_URL', 'production');
    const env = { MINE: '{{MODEL_URL}}/x {{PORT}}' };
    const world = await started(prepare({ agent: { env } }, { isConfined, files: { '.env': 'A=1' } }));
    const seen = await world.ask('process.env');
    expect(JSON.stringify(seen)).not.toMatch(/operators|production/);
    expect(seen.MINE).toBe(`${seen.ANTHROPIC_BASE_URL}/x ${seen.PORT}`);
    expect(await world.ask('fetch(process.env.OPENAI_BASE_URL + "/a").then((r) => r.text())')).toBe('model /v1/a');
    expect(await world.ask('fs.readdirSync(".")')).toEqual(['any name.cjs']);
  });

  test('files reach neither another world, the next scenario nor the repository', async () => {
    const worlds = await prepare(
      { agent: { env: { DATA: '{{DATA}}' } } },
      { isConfined, files: { a: 'a', 'b/c': 'c' } },
    );
    const [first, second] = await Promise.all([started(worlds), started(worlds)]);
    const look = `sh('cat a b/c; ls -A . ~ "$DATA" "$TMPDIR" | grep left; true')`;
    await first.ask(`sh('printf A >a; rm -r b; ln -s /usr b; touch left ~/left "$DATA/left" "$TMPDIR/left"')`);
    expect(await first.ask(look)).toBe('Aleft\nleft\nleft\nleft\n');
    expect(await second.ask(look)).toBe('ac');
    await first.reset([]);
    expect(await first.ask(look)).toBe('ac');
    expect(readdirSync(worlds.repository, { recursive: true }).sort()).toEqual(['a', 'any name.cjs', 'b', 'b/c']);
    expect(readFileSync(join(worlds.repository, 'a'), 'utf8')).toBe('a');
  });

  test('a virtual environment that the build made works, with each world in its own sources', async () => {
    const build = [
      'python3 -m venv --without-pip .venv',
      'echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/editable.pth"',
    ];
    const world = await started(prepare({ build }, { isConfined, files: { 'src/mine.py': 'x = "built"' } }));
    const script = `${isConfined ? 'echo x=42 > src/mine.py;' : ''} .venv/bin/python -c "import mine; print(mine.x)"`;
    expect(await world.ask(`sh(${JSON.stringify(script)})`)).toBe(isConfined ? '42\n' : 'built\n');
  });
});

test("a world sees the bundle's world/ alone, and installed packages read-only", async () => {
  const repository = tempFolder({
    ...{ 'any name.cjs': SERVER, 'node_modules/answer/index.js': 'module.exports = 42' },
    ...{ 'suite/contract.json': '', 'suite/world.json': '', 'suite/checks/a.mjs': '', 'suite/world/seen': '' },
  });
  const world = await started(
    prepare({ agent: { env: { FILES: '{{FILES}}' } } }, { repository, bundle: join(repository, 'suite') }),
  );
  expect(await world.ask('[".", process.env.FILES].map((path) => fs.readdirSync(path))')).toEqual([
    ['any name.cjs', 'node_modules'],
    ['seen'],
  ]);
  expect(await world.ask('fs.writeFileSync("node_modules/answer/index.js", "")')).toBe('EROFS');
  await world.ask('fs.writeFileSync("/tmp/left", "")');
  await world.reset([]);
  expect(await world.ask('[require("answer"), fs.existsSync("/tmp/left")]')).toEqual([42, false]);
});

test('a kept agent stays until it dies, and what it made at its start stays with it', async () => {
  const bundle = tempFolder({ 'world/state.json': '{}' });
  const env = { AT_START: `fs.writeFileSync('{{STORE:state}}', '{"made": [{"id": 1}]}')` };
  const stores = { state: { kind: 'in_process', files: ['world/state.json'] } };
  const world = await started(prepare({ agent: { env, between_scenarios: 'keep' }, stores }, { bundle }), [
    { put: 'made', row: { id: 2 } },
  ]);
  const pid = await world.ask('process.pid');
  expect((await world.snapshot()).made.rows).toEqual([{ id: 1 }, { id: 2 }]);
  await world.reset([]);
  expect([await world.ask('process.pid'), (await world.snapshot()).made.rows]).toEqual([pid, [{ id: 1 }]]);

  await expect(world.ask('console.log("x".repeat(30_000) + "last words"); process.exit(3)')).rejects.toThrow();
  const { log, hasDied } = world.diagnose();
  expect([hasDied, log.length]).toEqual([true, 8_000]);
  expect(log).toMatch(/last words\nthe agent ended with status 3/);
  await world.reset([]);
  expect(await world.ask('process.pid')).not.toBe(pid);
  expect(world.diagnose()).toEqual({ log: '', hasDied: false, blockedHosts: [] });
});

test('an agent that reads its state only as it starts sees the setup', async () => {
  const bundle = tempFolder({ 'world/state.json': '{"items": []}' });
  const stores = { state: { kind: 'memory', files: ['world/state.json'], path: './data/state.json' } };
  const world = await started(
    prepare({ agent: { env: { AT_START: 'require("./data/state.json")' } }, stores }, { bundle }),
  );
  for (const id of [1, 2]) {
    await world.reset([{ put: 'items', row: { id } }]);
    expect(await world.ask('atStart')).toEqual({ items: [{ id }] });
  }
  expect(await failureOf(world.reset([{ put: 'nothing', row: {} }]))).toMatchObject({ owner: 'scenario' });
});

test.each([
  ['only reads', 'world/schema.sql', 'select 1', '[(7,)]\n'],
  ['makes its table', null, 'create table t (id integer primary key)', '[]\n'],
  ['empties its table', 'world/schema.sql', 'delete from t', '[]\n'],
])('the setup holds in a database of the repository if the start %s', async (_, file, sql, atStart) => {
  const bundle = tempFolder({ 'world/schema.sql': 'create table t (id integer primary key)' });
  const files = {
    'start.py': `import sqlite3; db = sqlite3.connect('app.db'); db.execute('${sql}'); db.commit(); print(db.execute('select * from t').fetchall())`,
  };
  const stores = { app: { kind: 'sqlite', files: file ? [file] : [], path: 'app.db' } };
  const world = await started(
    prepare({ agent: { env: { AT_START: 'sh("python3 start.py")' } }, stores }, { bundle, files }),
    [{ put: 't', row: { id: 7 } }],
  );
  expect([await world.ask('atStart'), (await world.snapshot()).t.rows]).toEqual([atStart, [{ id: 7 }]]);
});

test.each([
  [
    { command: ['sh', '-c', 'echo no module >&2; exit 4'] },
    'the agent ended with status 4 before it was ready\nno module',
  ],
  [{ command: ['nothing-so-named'] }, 'cannot start nothing-so-named'],
  [{ command: ['sleep', '9'], start_seconds: 0.1 }, 'not ready within 0.1 s: nothing listens on port'],
  [{ env: { HEALTH: '503' }, health_path: '/health', start_seconds: 2 }, '/health answers 503'],
])('an agent that does not start says why: %j', async (agent, message) => {
  expect(await failureOf(started(prepare({ agent })))).toMatchObject({
    owner: 'environment',
    message: expect.stringContaining(message),
  });
});

test.each([
  [{ agent: { env: { A: '{{STORE:none}}' } } }, 'agent: {{STORE:none}} is an unknown placeholder'],
  [{ services: { api: { command: ['{{port}}'] } } }, 'services.api: {{port}} is an unknown'],
  [{ build: ['echo {{PORT}}'] }, 'build: {{PORT}} is an unknown'],
  [{ agent: { cwd: 'a/../..' } }, 'agent.cwd'],
  [{ agent: { port: 8000 }, services: { api: { command, port: 8000 } } }, 'both have port 8000'],
  [{ stand_ins: { pay: { module: 'world/none.mjs' } } }, 'there is no file world/none.mjs'],
])('a mistake is found before anything runs: %j', async (plan, message) => {
  await expect(prepare(plan)).rejects.toThrow(message);
});

test('worlds share a fixed port only in sandboxes', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const { port } = server.address();
  const [confined, open] = await Promise.all(
    [true, false].map((isConfined) => prepare({ agent: { port } }, { isConfined })),
  );
  expect([confined.capacity, open.capacity]).toEqual([Number.POSITIVE_INFINITY, 1]);
  for (const world of [await started(confined), await started(confined)])
    expect(await world.ask('process.env.PORT')).toBe(String(port));
  expect(await failureOf(started(open))).toMatchObject({ code: 'port_taken' });
});

test("a tool's refusal is told from its crash", async () => {
  const world = await started(prepare({ services: { api: { command } } }, { isServer: false }));
  const outcomes = (results) =>
    results.map(({ isError, isRefusal }) => (isError ? 'error' : isRefusal ? 'refusal' : 'ok'));
  const post = (status) => world.callTool({ entry: { mode: 'service', service: 'api', path: '/tool' } }, { status });
  const run = (script) => world.callTool({ entry: { mode: 'command', command: ['sh', '-c', script] } }, { a: 'é' });
  expect(outcomes(await Promise.all([200, 409, 500].map(post)))).toEqual(['ok', 'refusal', 'error']);
  const results = await Promise.all(['cat', 'echo no >&2; exit 2', 'exit 1', 'kill -9 $$'].map(run));
  expect(outcomes(results)).toEqual(['ok', 'refusal', 'error', 'error']);
  expect(results.slice(0, 2).map(({ result }) => result)).toEqual(['{"a":"é"}', 'no']);
  expect(outcomes([await post('not a status')])).toEqual(['error']);
  expect(world.diagnose().hasDied).toBe(true);
});

test('an agent on stdin and stdout gets its arguments as they are, and a reset ends it', async () => {
  const world = await started(
    prepare({ agent: { command: ['sh', '-c', 'echo "$0"; echo aside >&2; cat'] } }, { isServer: false }),
  );
  const child = await world.agent.start(['{{PORT}}']);
  child.stdin.end('hello');
  expect(await Promise.all([text(child.stdout), text(child.stderr)])).toEqual(['{{PORT}}\nhello', 'aside\n']);
  const left = await world.agent.start();
  await world.reset([]);
  expect(await left.exited).toBeNull();
});

test("a stand-in's state is a store, which loses no write", async () => {
  const bundle = tempFolder({
    'world/state.json': '{"charges": []}',
    'world/pay.mjs': `export default async ({ method, path, query, body }, state) => {
      await new Promise((resolve) => setTimeout(resolve, 1));
      state.charges.push({ id: state.charges.length, cents: body.cents });
      if (path === '/broken') throw new Error('a slip');
      return { status: 201, body: { method, path, query, count: state.charges.length } };
    }`,
  });
  const plan = {
    agent: { env: { PAY: '{{URL:pay}}' } },
    stand_ins: { pay: { module: 'world/pay.mjs', state: 'world/state.json' } },
  };
  const world = await started(prepare(plan, { bundle }), [{ put: 'charges', row: { id: 0 } }]);
  const charge = (path) =>
    world.ask(
      `fetch(process.env.PAY + '${path}', { method: 'POST', body: new URLSearchParams('cents=5') }).then(async (r) => [r.status, await r.text()])`,
    );
  expect(await charge('/v1?a=b')).toEqual([201, '{"method":"POST","path":"/v1","query":{"a":"b"},"count":2}']);
  expect(await charge('/broken')).toEqual([500, 'the stand-in failed: Error: a slip']);
  await Promise.all(['/', '/', '/'].map(charge));
  expect((await world.snapshot()).charges.rows).toEqual([{ id: 0 }, ...[1, 2, 3, 4].map((id) => ({ id, cents: '5' }))]);
  await world.reset([]);
  expect((await world.snapshot()).charges.rows).toEqual([]);
});

test('only allowed hosts are reached, and the others are noted', async () => {
  const visits = [];
  const [allowed, other] = await Promise.all(
    ['allowed', 'other'].map(async (name) => {
      const server = createServer((_, response) => response.end(String(visits.push(name)))).listen(0, '127.0.0.1');
      onTestFinished(() => void server.close());
      await once(server, 'listening');
      return `127.0.0.1:${server.address().port}`;
    }),
  );
  const world = await started(prepare({}, { allowedHosts: [allowed] }));
  const get = (host, flag) => world.ask(`sh('curl -sf --noproxy "" ${flag} http://${host}/ || echo kept out')`);
  expect([await get(allowed, ''), await get(allowed, '--proxytunnel')]).toEqual(['1', '2']);
  expect([await get(other, ''), await get(other, '--proxytunnel')]).toEqual(['kept out\n', 'kept out\n']);
  expect(await world.ask(`fetch('http://${other}/')`)).toBe('fetch failed');
  expect([visits, world.diagnose().blockedHosts]).toEqual([['allowed', 'allowed'], [other]]);
  await expect(prepare({}, { allowedHosts: ['https://example.com/'] })).rejects.toThrow('give a host');
});

describe('a build', () => {
  const builds = () => readdirSync(join(process.env.ASSAY_CACHE_DIR, 'builds')).filter((name) => name !== 'locks');
  const built = (name) =>
    builds().map((key) => readFileSync(join(process.env.ASSAY_CACHE_DIR, 'builds', key, 'repository', name), 'utf8'));

  test('runs again only when something that it could read has changed', async () => {
    const [one, two] = ['1', '2'].map((n) => tempFolder({ 'world/n': n }));
    const plain = { build: ['echo plain >> made'] };
    await Promise.all([prepare(plain, { bundle: one }), prepare(plain, { bundle: two, files: { '.env': '' } })]);
    expect(built('made')).toEqual(['plain\n']);
    await prepare(plain, { files: { new: '' } });
    for (const bundle of [one, two, one]) await prepare({ build: ['cp "{{FILES}}/n" made'] }, { bundle });
    expect(built('made').sort()).toEqual(['1', '2', 'plain\n', 'plain\n']);
  });

  test('that fails is named with the end of its output, and is not kept', async () => {
    await expect(prepare({ build: ['true', 'seq 9999; exit 5'] })).rejects.toThrow(
      /`seq 9999; exit 5` ended with status 5:\n[\d\n]{1,1500}9999$/,
    );
    expect(builds()).toEqual([]);
  });

  test("has the network and the operator's registries, without their tokens", async () => {
    const server = createServer((_, response) => response.end('a package')).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const host = `127.0.0.1:${server.address().port}`;
    const home = tempFolder({
      '.npmrc': `@mine:registry=http://${host}/npm\n//${host}/:_authToken=hush\n`,
      '.pip/pip.conf': `[global]\nindex-url = http://me:hush@${host}/simple\n`,
    });
    for (const [name, value] of Object.entries({ HOME: home, NPM_TOKEN: 'hush', PIP_INDEX_URL: undefined }))
      vi.stubEnv(name, value);
    const { repository } = await prepare({
      build: [`{ env; cat "${home}/.npmrc"; curl -s --noproxy "*" $PIP_INDEX_URL; } > made`],
    });
    expect(built('made')[0]).toMatch(`npm_config_@mine:registry=http://${host}/npm`);
    expect(built('made')[0]).toMatch(/a package$/);
    expect(built('made')[0]).not.toMatch('hush');
    expect(existsSync(join(repository, 'made'))).toBe(false);
  });

  test('is removed when it is old, unless it is in use', async () => {
    await prepare({ build: ['printf used > made'] });
    for (let n = 0; n < 10; n++) await (await prepare({ build: [`printf ${n} > made`] })).close();
    expect(built('made').sort()).toEqual([...'23456789', 'used']);
  });
});
