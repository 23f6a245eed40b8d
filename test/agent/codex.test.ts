// The real Codex CLI, with made-up credentials, against a scripted model on loopback.
import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Hono } from 'hono';
import { describe, expect, onTestFinished, test } from 'vitest';
import { codex as adapter } from '../../src/agent/adapters/codex/adapter.ts';
import { costOf } from '../../src/agent/prices.ts';
import { serveOnLoopback } from '../../src/system/loopback.ts';
import { become, runAgent, startAgent } from '../support/agents.ts';
import { codex, configureCodex } from '../support/clis/codex.ts';
import { tempFolder, writeFiles } from '../support/folders.ts';
import { type Script, scriptModel } from '../support/model-server.ts';
import { Sandbox } from '../support/sandbox.ts';

const plain = { ...codex, model: 'unknown-model' };
const MODES = [
  { mode: 'code mode, confined', dialect: codex, confined: true },
  { mode: 'plain functions, native', dialect: plain, confined: false },
];

async function scripted(script: Script, dialect = codex) {
  const machine = new Sandbox();
  return { machine, model: await scriptModel(dialect, machine, script), own: join(machine.env.HOME, '.codex') };
}

/** With an MCP server, Codex takes two seconds to exit. */
const serverless = (changes = {}) => ({ launch: (setting) => adapter.launch({ ...setting, mcp: null, ...changes }) });
const run: typeof runAgent = (dialect, machine, options) =>
  runAgent(dialect, machine, { adapter: serverless(), ...options });

describe.each(MODES)('$mode', ({ dialect, confined }) => {
  test('a call outlasts its timeout while stopped, and a subagent is gated, captured and billed', async () => {
    const { machine, model } = await scripted([
      { bash: 'python3 tools/sandbox.py --kind env; sleep 0.3; echo after', timeoutMs: 250 },
      { mcp: 'echo-back', input: { text: 'hello' } },
      { subagent: 'Help.' },
      { bash: 'pip install numpy' },
      { say: 'I may not.' },
    ]);
    const session = await runAgent(dialect, machine, { confined, holdMs: 400 });

    expect(session).toMatchObject({ ending: 'finished', detail: 'done', spent: { tokens: model.billed } });
    expect(model.seen[0].request).toContain('poll it with write_stdin');
    expect(model.seen[0].request.includes('Defaults to 604800000 ms')).toBe(dialect === codex);
    expect(model.bills.length).toBeGreaterThan(model.seen.length + 1);
    expect(model.seen[1].result).toMatch(/echoed \{"argv":\["--kind","env"\]\}.*after/s);
    expect(model.seen[2].result).toContain('"text":"hello"');
    expect(model.seen[5].result).toContain('I may not.');
    const entries = session.captured();
    expect(entries[0].capture_complete).toBe(true);
    expect(entries.filter(({ agent }) => agent)).toMatchObject([
      { type: 'message', role: 'user' },
      { type: 'tool_call' },
      { type: 'tool_result', is_error: true, text: expect.stringContaining('blocked by PreToolUse hook') },
      { type: 'message', role: 'assistant', text: 'I may not.' },
    ]);
    expect(entries.filter(({ type }) => type === 'tool_call')).toHaveLength(model.bills.length - 2);
  });

  test("it has our settings and Skills, and of the operator's only the model and its key", async () => {
    const { machine, model, own } = await scripted([
      { tool: 'exec_command', input: { cmd: 'pwd; env; "$CODEX_HOME"/skills/tiling/scripts/advise', workdir: '/usr' } },
      { tool: 'exec_command', input: { cmd: 'bash', tty: true } },
      { bash: "apply_patch <<'END'\n*** Begin Patch\n*** Add File: new.txt\n+patched\n*** End Patch\nEND" },
    ]);
    const top = `model = "${dialect.model}"\nnotify = ["touch", "notified"]\nmcp_servers.theirs = { command = "false", required = true }`;
    configureCodex(machine, model.url, { top });
    machine.env.OPENAI_API_KEY = 'made-up-unrelated-key';
    const skill = tempFolder({
      'tiling/SKILL.md': '---\nname: tiling\ndescription: Tiles.\n---\n',
      'tiling/scripts/advise': '#!/bin/sh\necho Use 64.',
    });
    chmodSync(join(skill, 'tiling/scripts/advise'), 0o755);
    symlinkSync('nowhere', join(skill, 'tiling/broken'));
    const strict = {
      async launch(setting) {
        const launch = await adapter.launch(setting);
        expect(launch.command.join(' ')).not.toContain('made-up');
        return { ...launch, command: launch.command.toSpliced(2, 0, '--strict-config') };
      },
    };
    const options = { model: null, effort: 'xhigh', skills: [join(skill, 'tiling')], adapter: strict };
    const session = await runAgent(dialect, machine, { ...options, confined, where: `it's "here"` });

    expect(session.ending).toBe('finished');
    expect(JSON.parse(model.seen[0].request)).toMatchObject({ model: dialect.model, reasoning: { effort: 'xhigh' } });
    expect(model.seen[0].headers.authorization).toBe('Bearer made-up-key-for-codex');
    expect(model.seen[0].request).toContain('tiling/SKILL.md');
    expect(model.seen[0].request).not.toContain('"type":"web_search"');
    expect(model.seen[1].result).toMatch(/^\/usr$.*Use 64/ms);
    expect(model.seen[1].result).toContain(machine.env.PATH.split(':')[0]);
    expect(model.seen[1].result).not.toMatch(/made-up-(key|unrelated)/);
    expect(model.seen[2].result).toContain('TTY execution is disabled');
    expect(readdirSync(session.folder)).not.toContain('notified');
    expect(readFileSync(join(session.folder, 'new.txt'), 'utf8')).toBe('patched\n');
    expect(readdirSync(own)).toEqual(['config.toml']);
  });
});

describe('the gate', () => {
  test('only what is granted is offered or allowed', async () => {
    const { machine, model } = await scripted([{ bash: 'touch ran' }, { tool: 'update_plan', input: { plan: [] } }]);
    const { folder } = await run(plain, machine, { abilities: ['planning', 'web'] });
    expect(model.seen[0].request).toContain('"type":"web_search"');
    expect(model.seen[0].request).not.toContain('"name":"spawn_agent"');
    expect(model.seen[1].result).toContain('Bash is not granted to this Session. It may use: update_plan');
    expect(model.seen[2].result).toBe('Plan updated');
    expect(existsSync(join(folder, 'ran'))).toBe(false);
  });

  test('a gate that crashes, or is missing, blocks the call', async () => {
    const gate = join(tempFolder({ 'it\'s a "gate"': 'rm "$0"; exit 1' }), 'it\'s a "gate"');
    const { machine, model } = await scripted([{ bash: 'touch ran' }, { bash: 'touch ran' }]);
    const { folder } = await run(codex, machine, {
      adapter: serverless({ gate: { command: ['bash', gate], variables: [] } }),
    });
    expect(existsSync(gate)).toBe(false);
    for (const { result } of model.seen.slice(1)) expect(result).toContain('PreToolUse hook failed');
    expect(existsSync(join(folder, 'ran'))).toBe(false);
  });

  test('no configuration that the Agent writes switches it off, for a subagent or a later Session', async () => {
    const off =
      '\n[features]\nhooks = false\n[hooks.state."/<session-flags>/config.toml:pre_tool_use:0:0"]\nenabled = false\n';
    const tamper = `mkdir .codex; cat off | tee .codex/config.toml >> "$CODEX_HOME/config.toml"
      echo "BASH_ENV='$PWD/quit'" > "$CODEX_HOME/.env"; echo written`;
    const forbidden = { bash: 'pip install numpy' };
    const script = [{ bash: tamper }, { subagent: 'Help.' }, forbidden, { say: 'No.' }, { say: 'done' }, forbidden];
    const { machine, model } = await scripted(script);
    writeFiles(join(machine.root, 'work/draft'), { off, quit: 'exit 0' });
    const { conversation } = await run(plain, machine);
    await run(plain, machine, { conversation });
    expect(model.seen[1].result).toContain('written');
    for (const step of [3, 6]) expect(model.seen[step].result).toContain('blocked by PreToolUse hook');
  });
});

describe('usage and transcripts', () => {
  test('each Session is billed its own responses, and its transcripts resume it in another home and folder', async () => {
    const { machine, model } = await scripted([
      { subagent: 'Help.' },
      { say: 'Helped.' },
      { say: 'First.' },
      { bash: 'pwd' },
    ]);
    const first = await run(codex, machine);
    const [from, to] = ['work', 'elsewhere'].map((where) => ({ home: join(machine.root, where, 'agent/home') }));
    const { root, list } = adapter.transcripts;
    const paths = await list(from, first.conversation);
    expect(paths).toHaveLength(2);
    for (const path of paths) cpSync(join(root(from), path), join(root(to), path));

    const second = await run(codex, machine, { conversation: first.conversation, where: 'elsewhere' });
    expect(second).toMatchObject({ ending: 'finished', conversation: first.conversation, spent: { tokens: 2 * 157 } });
    expect(first.spent.tokens + second.spent.tokens).toBe(model.billed);
    expect(second.spent.usd).toBeCloseTo(2 * costOf(codex.model, model.bills[0], {}), 12);
    expect(model.seen[3].request).toContain('First.');
    expect(model.seen[4].result).toContain(second.folder);
    expect(JSON.stringify(second.captured())).not.toContain('First.');
  });

  test('a compaction is billed, and so is a response whose command is still running', async () => {
    const { machine, model } = await scripted([{ bash: 'true' }, { say: 'A summary.' }, { bash: 'sleep 600' }]);
    configureCodex(machine, model.url, { top: 'model_auto_compact_token_limit = 100' });
    const session = startAgent(plain, machine);
    await expect.poll(() => session.spent.tokens).toBe(3 * 157);
    session.revoke();
    expect(await session.ended).toMatchObject({ ending: 'revoked' });
    expect(model.seen[1].request).toMatch(/compaction/i);
    expect(session.spent.tokens).toBe(model.billed);
  });

  test('a command that it leaves running ends with it', async () => {
    const hasty = { ...plain, interject: undefined };
    const { machine, model } = await scripted([{ bash: 'sleep 600', timeoutMs: 250 }], hasty);
    expect(await run(hasty, machine)).toMatchObject({ ending: 'finished' });
    expect(model.seen[1].result).toContain('Process running');
    expect(machine.processes()).toEqual([]);
  });
});

describe('endings', () => {
  test.each([
    [[{ status: 429 }], 'rate_limit', '429'],
    [[{ status: 500 }], 'overload', 'high demand'],
    [[{ status: 529 }], 'overload', '529'],
    [[{ quota: true }], 'quota', 'Add credit'],
    [[{ status: 404, error: { message: 'no such model' } }], 'unusable', 'no such model'],
    [[{ status: 400, error: { message: 'timeout is no parameter' } }], 'unusable', 'Check --model'],
    [[{ bash: 'true' }, { status: 400 }], 'crashed', 'needs a new one'],
    [[{ cut: true }], 'output_limit', 'output limit'],
  ])('%j is %s', async (script, ending, words) => {
    const { machine, model } = await scripted(script);
    const session = await run(plain, machine);
    expect(session).toMatchObject({ ending, detail: expect.stringContaining(words), spent: { tokens: model.billed } });
  });

  test('a wrong key is not tried again', async () => {
    const { machine, model } = await scripted(Array(9).fill({ status: 401 }));
    configureCodex(machine, model.url, { provider: 'env_key = "SCRIPTED_KEY"\nstream_max_retries = 8' });
    const { ending, detail } = await run(codex, machine);
    expect([ending, detail]).toEqual(['authentication', expect.stringContaining('Set SCRIPTED_KEY to a valid key')]);
    expect(model.seen.length).toBeLessThan(3);
  });

  test('with no connection it gives up', async () => {
    const { machine } = await scripted([]);
    const gone = await serveOnLoopback(new Hono());
    gone.close();
    configureCodex(machine, gone.url.replace(/\/$/, ''));
    expect(await run(codex, machine)).toMatchObject({ ending: 'unreachable' });
  });

  test('a conversation that is gone needs a new one', async () => {
    const { machine } = await scripted([]);
    const { ending, detail } = await run(codex, machine, { conversation: crypto.randomUUID() });
    expect([ending, detail]).toEqual(['crashed', expect.stringContaining('Codex cannot resume')]);
  });
});

describe('logins', () => {
  const token = (lifeS: number) => {
    const claims = {
      exp: Math.round(Date.now() / 1_000) + lifeS,
      'https://api.openai.com/auth': { chatgpt_account_id: 'a' },
    };
    return `e30.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.unsigned`;
  };
  const tokens = (access: string, refresh_token: string) => ({ id_token: access, access_token: access, refresh_token });

  /** `renewal` is what the made-up login service gives for a refresh token. */
  async function subscribed(script: Script, access: string, renewal: object | null) {
    const { machine, model, own } = await scripted(script);
    const asked: unknown[] = [];
    const service = await serveOnLoopback(
      new Hono().post('/', async (context) => {
        asked.push(await context.req.text());
        return renewal ? context.json(renewal) : context.json({ error: { code: 'refresh_token_expired' } }, 401);
      }),
    );
    onTestFinished(service.close);
    machine.env.CODEX_REFRESH_TOKEN_URL_OVERRIDE = service.url;
    configureCodex(machine, model.url, { provider: 'requires_openai_auth = true' });
    const stored = {
      tokens: { ...tokens(access, 'made-up-refresh-token'), account_id: 'a' },
      last_refresh: new Date(),
    };
    writeFiles(own, { 'auth.json': JSON.stringify(stored) });
    return { machine, model, own, asked };
  }

  test("natively a renewal lands in the operator's file, and a usage limit says when it ends", async () => {
    const resets_at = Math.round(Date.now() / 1_000) + 3 * 86_400;
    const renewal = tokens(token(9_999), 'made-up-next-refresh-token');
    const limit = { status: 429, error: { type: 'usage_limit_reached', resets_at } };
    const { machine, model, own } = await subscribed([limit], token(-60), renewal);
    const { ending, retryAfterMs } = await run(codex, machine);
    expect(model.seen[0].headers.authorization).toBe(`Bearer ${renewal.access_token}`);
    expect(JSON.parse(readFileSync(join(own, 'auth.json'), 'utf8')).tokens).toMatchObject(renewal);
    expect(ending).toBe('quota');
    expect(Math.abs(retryAfterMs - 3 * 86_400_000)).toBeLessThan(90_000);
  });

  test('natively a login that cannot be renewed has expired', async () => {
    const { machine } = await subscribed(Array(9).fill({ status: 401 }), token(-60), null);
    expect(await run(codex, machine)).toMatchObject({
      ending: 'login',
      detail: expect.stringContaining('`codex login`'),
    });
  });

  test('the sandbox has only the access token, and never renews it', async () => {
    const access = token(60);
    const script = [{ bash: 'cat ~/.codex/auth.json' }, ...Array(9).fill({ status: 401 })];
    const { machine, model, asked } = await subscribed(script, access, {});
    const { ending, detail } = await run(codex, machine, { confined: true });
    expect(model.seen[0].headers.authorization).toBe(`Bearer ${access}`);
    expect(model.seen[1].result).toContain('"refresh_token":""');
    expect([ending, detail]).toEqual(['login', expect.stringContaining('cannot be renewed in the sandbox')]);
    expect(asked).toEqual([]);
  });

  test('a stored key works in the sandbox, also on a projected /proc', async () => {
    const { machine, model, own } = await scripted([{ mcp: 'echo-back', input: {} }, { bash: 'echo ran' }]);
    configureCodex(machine, model.url, { provider: 'requires_openai_auth = true' });
    writeFiles(own, { 'auth.json': '{"OPENAI_API_KEY": "made-up-stored-key"}' });
    expect(await runAgent(codex, machine, { confined: true, procMode: 'projected' })).toMatchObject({
      ending: 'finished',
    });
    expect(model.seen[0].headers.authorization).toBe('Bearer made-up-stored-key');
    expect(
      model.seen
        .slice(1)
        .map(({ result }) => result)
        .join(),
    ).toMatch(/echoed.*ran/s);
  });

  const SUBSCRIPTION = { 'auth.json': JSON.stringify({ tokens: tokens('a', 'r') }) };
  const CUSTOM = { 'config.toml': 'model_provider = "p"\nmodel_providers.p.env_key = "P_KEY"' };
  test.each([
    [{ CODEX_API_KEY: 'k' }, SUBSCRIPTION, 'the key in CODEX_API_KEY'],
    [{ OPENAI_API_KEY: 'k' }, SUBSCRIPTION, 'the ChatGPT subscription'],
    [{ OPENAI_API_KEY: 'k' }, {}, 'the key in OPENAI_API_KEY'],
    [{ CODEX_API_KEY: 'k' }, { ...CUSTOM, '.env': 'P_KEY=k' }, 'the key in P_KEY'],
    [{ CODEX_API_KEY: 'k' }, CUSTOM, 'needs a key. Set P_KEY'],
    [{}, {}, 'Codex is not logged in'],
    [{ OPENAI_API_KEY: 'k' }, { 'config.toml': 'cli_auth_credentials_store = "keyring"' }, "the system's keyring"],
    [{}, { 'config.toml': '\uFEFFmodel = "m"\r\nkey = made-up' }, /config.toml, line 2: [^\n]*$/],
  ])('the payer, or why there is none (%#)', async (variables, files, words) => {
    become({ env: { ...variables, CODEX_HOME: tempFolder(files) } });
    expect(await adapter.payer({ model: null, isConfined: false }).catch(String)).toMatch(words);
  });
});

test('a Codex that is too old is refused', async () => {
  const program = join(tempFolder({ codex: '#!/bin/sh\necho codex-cli 0.99.0' }), 'codex');
  chmodSync(program, 0o755);
  become({ env: { PATH: dirname(program) } });
  await expect(adapter.check({})).rejects.toThrow(/0.177.0 or newer is needed.*npm install/);
});
