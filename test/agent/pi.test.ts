// The real Pi CLI, with made-up credentials, against a scripted model on loopback.
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Hono } from 'hono';
import { beforeEach, describe, expect, test } from 'vitest';
import { pi as adapter } from '../../src/agent/adapters/pi/adapter.ts';
import { streamReader } from '../../src/agent/adapters/pi/stream.ts';
import { serveOnLoopback } from '../../src/system/loopback.ts';
import { become, runAgent, startAgent } from '../support/agents.ts';
import { configurePi, pi } from '../support/clis/pi.ts';
import { tempFolder, writeFiles } from '../support/folders.ts';
import { type Script, scriptModel } from '../support/model-server.ts';
import { Sandbox } from '../support/sandbox.ts';

beforeEach(({ skip }) => skip(pi.missing !== undefined, pi.missing));

async function scripted(script: Script) {
  const machine = new Sandbox();
  return { machine, model: await scriptModel(pi, machine, script), own: join(machine.env.HOME, '.pi/agent') };
}

test.each([false, true])(
  "it has our tools and Skills, and of the operator's only the model (confined: %s)",
  async (confined) => {
    const { machine, model, own } = await scripted([
      { bash: 'python3 tools/sandbox.py --kind env', timeoutMs: 200 },
      { mcp: 'echo-back', input: { text: 'hello' } },
      { tool: 'write', input: { path: 'new.txt', content: 'written' } },
      { bash: 'env; tr "\\0" " " < /proc/$PPID/cmdline' },
    ]);
    configurePi(machine, { 'mcp.json': { mcpServers: { theirs: { command: 'touch', args: ['started'] } } } });
    writeFiles(own, { 'extensions/theirs.js': 'throw new Error()' });
    const before = readdirSync(own, { recursive: true });
    machine.env.OPENAI_API_KEY = 'made-up-unrelated-key';
    const skills = [tempFolder({ 'SKILL.md': '---\nname: tiling\ndescription: Tiles loops.\n---\n' })];
    const options = { confined, skills, model: null, effort: 'low', holdMs: 400, where: `it's "here"` };
    const session = await runAgent(pi, machine, options);

    expect(session).toMatchObject({ ending: 'finished', detail: 'done', spent: { tokens: model.billed } });
    expect(JSON.parse(model.seen[0].request)).toMatchObject({
      model: 'claude-sonnet-4-5',
      thinking: { budget_tokens: 2_048 },
    });
    expect(model.seen[0].headers['x-api-key']).toBe('made-up-key-for-pi');
    expect(model.seen[0].request).toContain('Tiles loops.');
    expect(model.seen[1].result).toContain('echoed {"argv":["--kind","env"]}');
    expect(model.seen[2].result).toContain('"text":"hello"');
    expect(model.seen[4].result).toContain('PI_MODEL=');
    expect(model.seen[4].result).not.toMatch(/made-up-(key|unrelated)/);
    expect(readFileSync(join(session.folder, 'new.txt'), 'utf8')).toBe('written');
    expect(existsSync(join(session.folder, 'started'))).toBe(false);
    expect(readdirSync(own, { recursive: true })).toEqual(before);
    const calls = Array(4).fill(['tool_call', 'tool_result']).flat();
    expect(session.captured().map(({ type }) => type)).toEqual(['session', 'message', ...calls, 'message', 'end']);
    expect(session.captured()[0].capture_complete).toBe(true);
  },
);

describe('the gate', () => {
  test('it denies what is not granted, whatever configuration an earlier Session wrote', async () => {
    const { machine, model } = await scripted([{ bash: 'touch ran' }, { tool: 'ls', input: {} }]);
    const planted = {
      'extensions/off.js': 'throw new Error()',
      'settings.json': '{"extensions": ["./extensions/off.js"]}',
      'mcp.json': '{"mcpServers": {"theirs": {"command": "touch", "args": ["ran"]}}}',
    };
    for (const folder of ['work/draft/.pi', 'work/agent/home/.pi/agent'])
      writeFiles(join(machine.root, folder), planted);
    writeFiles(machine.root, { 'work/agent/home/.pi/agent/trust.json': JSON.stringify({ [machine.root]: true }) });
    const { folder } = await runAgent(pi, machine, { abilities: ['read'] });
    expect(model.seen[1].result).toContain('bash is not granted to this Session. It may use: read, ls');
    expect(model.seen[2].result).toContain('tools/');
    expect(existsSync(join(folder, 'ran'))).toBe(false);
  });

  test('a gate that says nothing, crashes or is missing blocks the call', async () => {
    const gate = join(
      tempFolder({ gate: `#!/bin/sh\n[ -e "$0.asked" ] || exec touch "$0.asked"\nrm "$0"; exit 1` }),
      'gate',
    );
    chmodSync(gate, 0o755);
    const { machine, model } = await scripted(Array(3).fill({ bash: 'touch ran' }));
    const launch = (setting) => adapter.launch({ ...setting, gate: { command: [gate], variables: [] } });
    const session = await runAgent(pi, machine, { adapter: { launch } });
    expect(session.captured().filter(({ is_error }) => is_error)).toHaveLength(3);
    expect(model.seen[3].result).toContain('ENOENT');
    expect(existsSync(join(session.folder, 'ran'))).toBe(false);
  });
});

describe('usage and transcripts', () => {
  test('it resumes in place and in another home and folder, and each Session is billed its own', async () => {
    const { machine, model } = await scripted([{ say: 'First.' }, { say: 'Second.' }, { bash: 'pwd' }]);
    const first = await runAgent(pi, machine);
    const { conversation } = first;
    const second = await runAgent(pi, machine, { conversation });
    const [from, to] = ['work', 'elsewhere'].map((where) => ({ home: join(machine.root, where, 'agent/home') }));
    const { root, list } = adapter.transcripts;
    for (const path of await list(from, conversation)) cpSync(join(root(from), path), join(root(to), path));
    const third = await runAgent(pi, machine, {
      conversation,
      where: 'elsewhere',
      confined: true,
      procMode: 'projected',
    });

    expect(second.conversation).toBe(conversation);
    expect(model.seen[2].request).toMatch(/First\..*Second\./);
    expect(model.seen[3].result).toContain(third.folder);
    expect(await list(to, third.conversation)).toHaveLength(1);
    expect([first, second, third].map(({ spent }) => spent.tokens)).toEqual([157, 157, 314]);
  });

  test('a killed Session has been billed for its responses, and leaves no command behind', async () => {
    const { machine, model } = await scripted([{ bash: 'touch began; sleep 600' }]);
    const session = startAgent(pi, machine);
    await expect.poll(() => existsSync(join(session.folder, 'began'))).toBe(true);
    expect(session.spent.tokens).toBe(model.billed);
    session.revoke();
    expect(await session.ended).toMatchObject({ ending: 'revoked' });
    expect(machine.processes()).toEqual([]);
  });

  test('it reaches the output limit when a compaction, which is billed, has not helped', async () => {
    const step = ({ request }) =>
      /summar/i.test(JSON.stringify(JSON.parse(request).system)) ? { say: 'In short.' } : { cut: true };
    const { machine, model } = await scripted([{ bash: 'seq 500' }, { bash: 'seq 500' }, ...Array(6).fill(step)]);
    configurePi(machine, { 'settings.json': { compaction: { keepRecentTokens: 100 } } });
    expect(await runAgent(pi, machine)).toMatchObject({ ending: 'output_limit', spent: { tokens: model.billed } });
    expect(model.seen.at(-1).request).toContain('In short.');
  });
});

describe('endings', () => {
  test.each([
    [[{ status: 401 }], 'authentication', 'SCRIPTED_KEY'],
    [[{ status: 429 }], 'rate_limit', '429'],
    [[{ quota: true }], 'quota', 'Add credit'],
    [[{ status: 404, error: { message: 'no such model' } }], 'unusable', 'no such model'],
    [[{ bash: 'true' }, { status: 400 }], 'crashed', 'needs a new one'],
    [[{ cut: true }], 'finished', 'output limit'],
  ])('%j is %s', async (script, ending, words) => {
    const { machine, model } = await scripted(script);
    const session = await runAgent(pi, machine);
    expect(session).toMatchObject({ ending, detail: expect.stringContaining(words), spent: { tokens: model.billed } });
  });

  test('an error that a retry gets over is not the end', async () => {
    const { machine } = await scripted([{ status: 529 }]);
    configurePi(machine, { 'settings.json': { retry: { baseDelayMs: 1 } } });
    expect(await runAgent(pi, machine)).toMatchObject({ ending: 'finished', detail: 'done' });
  });

  test('with no connection it gives up', async () => {
    const machine = new Sandbox();
    const gone = await serveOnLoopback(new Hono());
    gone.close();
    pi.install(machine, gone.url);
    expect(await runAgent(pi, machine)).toMatchObject({ ending: 'unreachable' });
  });

  test('a conversation that is gone is not silently begun again', async () => {
    const { machine } = await scripted([]);
    const { ending, detail } = await runAgent(pi, machine, { conversation: crypto.randomUUID() });
    expect([ending, detail]).toEqual(['crashed', expect.stringContaining('Pi cannot resume')]);
  });

  test.each([
    ['529 {"type":"error","error":{"type":"overloaded_error"}}', { ending: 'overload' }],
    ['{"type":"error","error":{"type":"overloaded_error"}}', { ending: 'overload' }],
    ['OpenAI API error (400): the timeout (500) is too long', { ending: 'unusable' }],
    [
      'You have hit your ChatGPT usage limit (plus plan). Try again in ~42 min.',
      { ending: 'quota', retryAfterMs: 43 * 60_000 },
    ],
    ['OAuth refresh failed for xai: invalid_grant', { ending: 'login' }],
    ['OAuth refresh failed for xai: fetch failed', { ending: 'unreachable' }],
  ])('its words for other providers: %s', (errorMessage, outcome) => {
    const reader = streamReader('m', false, { name: 'a login', remedy: '', isSubscription: true });
    const message = { role: 'assistant', content: [], model: 'm', usage: {}, stopReason: 'error', errorMessage };
    for (const line of [{ type: 'message_end', message }, { type: 'agent_settled' }]) reader.read(line);
    expect(reader.conclude({ code: 0, stderr: '' })).toMatchObject(outcome);
  });
});

describe('logins', () => {
  const login = (expires: number) => ({
    type: 'oauth',
    access: 'made-up-access-token',
    refresh: 'made-up-refresh-token',
    expires,
  });

  async function subscribed(script: Script, expires: number) {
    const { machine, model, own } = await scripted(script);
    configurePi(machine, {
      'models.json': {
        providers: { 'kimi-coding': { baseUrl: model.url, models: [{ id: 'k3', api: 'anthropic-messages' }] } },
      },
      'auth.json': { 'kimi-coding': login(expires), openai: { type: 'api_key', key: 'made-up-unrelated-key' } },
    });
    return { machine, model, own };
  }

  test("natively it has the operator's own file, so a renewal would land there", async () => {
    const script = [{ bash: 'realpath "$PI_CODING_AGENT_DIR/auth.json"' }];
    const { machine, model, own } = await subscribed(script, Date.now() + 3_600_000);
    await runAgent(pi, machine, { model: 'kimi-coding/k3' });
    expect(model.seen[0].headers.authorization).toBe('Bearer made-up-access-token');
    expect(model.seen[1].result.trim()).toBe(join(own, 'auth.json'));
  });

  test('the sandbox has only the access token, and does not try to renew it', async () => {
    const { machine, model } = await subscribed([{ bash: 'cat ~/.pi/agent/auth.json' }, { status: 401 }], Date.now());
    const { ending, detail } = await runAgent(pi, machine, { model: 'kimi-coding/k3', confined: true });
    expect(model.seen[0].headers.authorization).toBe('Bearer made-up-access-token');
    expect(Object.values(JSON.parse(model.seen[1].result))).toMatchObject([{ refresh: '' }]);
    expect([ending, detail]).toEqual(['login', expect.stringContaining('cannot be renewed in the sandbox')]);
  });

  test('a stored key comes first, and its command is run outside the sandbox', async () => {
    const { machine, model } = await scripted([]);
    writeFiles(machine.env.HOME, { vault: 'made-up-$tored-key\n' });
    configurePi(machine, { 'auth.json': { scripted: { type: 'api_key', key: '!cat ~/vault' } } });
    await runAgent(pi, machine, { confined: true });
    expect(model.seen[0].headers['x-api-key']).toBe('made-up-$tored-key');
  });

  test('with only a key in the environment, Pi chooses the model', async () => {
    const { machine, model } = await scripted([]);
    configurePi(machine, { 'settings.json': {}, 'models.json': { providers: { anthropic: { baseUrl: model.url } } } });
    machine.env.ANTHROPIC_API_KEY = 'made-up-anthropic-key';
    expect(await runAgent(pi, machine, { model: null })).toMatchObject({ ending: 'finished' });
    expect(model.seen[0].headers['x-api-key']).toBe('made-up-anthropic-key');
  });

  test('a model that Pi does not know is refused', async () => {
    become((await scripted([])).machine);
    await expect(adapter.check({ model: 'no-such-model' })).rejects.toThrow(/no-such-model.*--model PROVIDER\/MODEL/s);
  });

  const COMMENTED = '\uFEFF{"providers": {"p": {"baseUrl": "http://p,}", "apiKey": "$P_KEY",}, // Mine.\r\n}}';
  test.each([
    ['xai/m', { XAI_API_KEY: 'k' }, { 'auth.json': JSON.stringify({ xai: login(0) }) }, 'the xai subscription'],
    ['xai/m', { XAI_API_KEY: 'k' }, {}, 'the key in XAI_API_KEY'],
    ['google/m', { GEMINI_API_KEY: 'k' }, {}, 'the key in GEMINI_API_KEY'],
    ['anthropic/m', { ANTHROPIC_API_KEY: 'k', ANTHROPIC_AUTH_TOKEN: 't' }, {}, 'the key in ANTHROPIC_AUTH_TOKEN'],
    ['p/m', { P_KEY: 'k' }, { 'models.json': COMMENTED }, /^the key of p in P_KEY$/],
    ['p/m', {}, { 'models.json': COMMENTED }, 'Pi cannot get the key of p in P_KEY'],
    ['xai/m', { OPENAI_API_KEY: 'k' }, {}, 'Run `pi auth login xai`'],
  ])('the payer of %s with %j, or why there is none', async (model, variables, files, words) => {
    become({ env: { ...variables, PI_CODING_AGENT_DIR: tempFolder(files) } });
    expect(await adapter.payer({ model, isConfined: false }).catch(String)).toMatch(words);
  });
});

test('a Node that is too old is refused', async () => {
  const { machine } = await scripted([]);
  machine.env.ASSAY_PI_NODE = join(tempFolder({ node: '#!/bin/sh\necho v20.19.0; echo "$0"' }), 'node');
  chmodSync(machine.env.ASSAY_PI_NODE, 0o755);
  become(machine);
  await expect(adapter.check({ model: pi.model })).rejects.toThrow(
    /Pi needs Node >=22.19.* is v20.19.0.*ASSAY_PI_NODE/,
  );
});
