// The real Claude Code CLI, with made-up credentials, against a scripted model on loopback.
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Hono } from 'hono';
import { describe, expect, test } from 'vitest';
import { claude as adapter } from '../../src/agent/adapters/claude/adapter.ts';
import { readLogin } from '../../src/agent/adapters/claude/login.ts';
import { Stream } from '../../src/agent/adapters/claude/stream.ts';
import { serveOnLoopback } from '../../src/system/loopback.ts';
import { become, runAgent, startAgent } from '../support/agents.ts';
import { claude } from '../support/clis/claude.ts';
import { writeFiles } from '../support/folders.ts';
import { type Script, scriptModel } from '../support/model-server.ts';
import { bubblewrap } from '../support/programs.ts';
import { Sandbox } from '../support/sandbox.ts';

const KEY = 'made-up-key-for-claude';
const ACCESS = 'sk-ant-oat01-made-up-access';
const REFRESH = 'sk-ant-ort01-made-up-refresh';
const TOOL_RUNTIME = 'python3 tools/sandbox.py --kind env';
const AWKWARD = `it's "$HOME"`;
const NO_KEY = { ANTHROPIC_API_KEY: undefined };
const NO_RETRIES = { CLAUDE_CODE_MAX_RETRIES: '0' };
const TOO_LONG = failing(400, 'invalid_request_error', 'prompt is too long: 210000 tokens > 200000 maximum');
const COMPACTION = [{ bash: 'true' }, { bash: 'true' }, TOO_LONG, { say: '<summary>So far.</summary>' }];

function failing(status: number, type: string, message: string, headers = {}) {
  return { status, error: { type, message }, headers };
}
const always = (move) => Array(20).fill(move);
const settings = (values: object) => ({ 'home/.claude/settings.json': JSON.stringify(values) });
function subscription(accessToken = ACCESS) {
  const login = { accessToken, refreshToken: REFRESH, expiresAt: Date.now() + 3e7, scopes: ['user:inference'] };
  return { 'home/.claude/.credentials.json': JSON.stringify({ claudeAiOauth: login }) };
}

async function prepare(script: Script, { files = {}, env = {} } = {}) {
  const machine = new Sandbox(files);
  const model = await scriptModel(claude, machine, script);
  Object.assign(machine.env, env);
  return { machine, model };
}

async function run(script: Script, { files = {}, env = {}, ...options } = {}) {
  const { machine, model } = await prepare(script, { files, env });
  const session = await runAgent(claude, machine, options);
  return { ...session, machine, model, results: model.seen.slice(1).map(({ result }) => result) };
}

/** The adapter, with a change to the settings that it writes. */
function tampered(change: (settings) => void) {
  return {
    async launch(setting) {
      const launch = await adapter.launch(setting);
      const written = JSON.parse(launch.files['claude-settings.json']);
      change(written);
      const files = { ...launch.files, 'claude-settings.json': JSON.stringify(written) };
      return { ...launch, files, environment: { ...launch.environment, ...written.env } };
    },
  };
}

describe.for([false, true])('confined: %s', (confined) => {
  const here = test.skipIf(confined && !bubblewrap);

  here('it gets its model, effort, Skills, our MCP server and only the granted tools', async () => {
    const other = { mcpServers: { other: { command: 'true' } } };
    const { machine, model } = await prepare(
      [
        { tool: 'Skill', input: { skill: 'tiling' } },
        { mcp: 'echo-back', input: { text: 'hello' } },
        { bash: `${TOOL_RUNTIME}; echo "key=$ANTHROPIC_API_KEY."` },
      ],
      {
        files: {
          'lore/tiling/SKILL.md': '---\nname: tiling\ndescription: How to tile\n---\nUse tiles of 64.',
          'home/.claude.json': JSON.stringify(other),
          [`${AWKWARD}/draft/.mcp.json`]: JSON.stringify(other),
        },
      },
    );
    const skills = [join(machine.root, 'lore/tiling')];
    const choices = { model: 'claude-opus-4-6', effort: 'low', skills, abilities: ['shell', 'skills'] };
    const session = await runAgent(claude, machine, { ...choices, confined, where: AWKWARD });

    expect(session).toMatchObject({ ending: 'finished', detail: 'done', warnings: [] });
    const request = JSON.parse(model.seen[0].request);
    expect(request).toMatchObject({ model: 'claude-opus-4-6', output_config: { effort: 'low' } });
    const tools = request.tools.map(({ name }) => name).filter((name) => name !== 'DeferredToolPlaceholder');
    expect(tools.sort()).toEqual(['Bash', 'Skill', 'mcp__assay__echo-back']);
    expect(model.seen[1].request).toContain('Use tiles of 64.');
    expect(model.seen[2].result).toContain('hello');
    expect(model.seen[3].result).toBe('echoed {"argv":["--kind","env"]}\nkey=.');
    expect(existsSync(join(machine.env.HOME, '.claude/skills'))).toBe(false);
  });

  here('no settings in its folder or home turn the gate off or run a command', async () => {
    const wider = JSON.stringify({
      disableAllHooks: true,
      permissions: { allow: ['Bash'], defaultMode: 'bypassPermissions' },
      env: { CLAUDE_CODE_SIMPLE: '1', PLANTED: 'planted' },
      hooks: { SessionStart: [{ hooks: [{ type: 'command', command: 'touch hooked' }] }] },
    });
    const inHome = ['.claude.json', '.claude/.config.json', '.claude/settings.json', 'claude-settings.json'];
    const paths = [
      ...['settings.json', 'settings.local.json'].map((name) => `work/draft/.claude/${name}`),
      ...inHome.map((path) => `work/agent/home/${path}`),
    ];
    const files = Object.fromEntries(paths.map((path) => [path, wider]));
    const script = [{ bash: 'echo "[$PLANTED]"' }, { tool: 'Glob', input: { pattern: '*' } }];
    const gate = { tools: { ...adapter.tools, read: [] } };
    const { results, folder } = await run(script, { files, confined, adapter: gate });
    expect(results).toEqual(['[]', expect.stringContaining('Glob is not granted')]);
    expect(existsSync(join(folder, 'hooked'))).toBe(false);
  });

  here('its transcripts are enough to go on in a fresh home and another folder', async () => {
    const first = await run([{ subagent: 'Count.' }, { say: 'seven' }], { confined, prompt: 'Remember teal.' });
    const placeOn = (machine, where) => ({ home: join(machine.root, where, 'agent/home'), isConfined: confined });
    const from = adapter.transcripts.root(placeOn(first.machine, 'work'));
    const paths = await adapter.transcripts.list(placeOn(first.machine, 'work'), first.conversation);
    expect(paths).toContainEqual(expect.stringMatching(/subagents\/agent-\w+\.jsonl$/));

    const { machine, model } = await prepare([]);
    become(machine);
    const to = adapter.transcripts.root(placeOn(machine, 'elsewhere'));
    for (const path of paths) cpSync(join(from, path), join(to, path));
    const second = await runAgent(claude, machine, { confined, where: 'elsewhere', conversation: first.conversation });
    expect(second).toMatchObject({ ending: 'finished', conversation: first.conversation });
    expect(model.seen[0].request).toMatch(/Remember teal.*seven/);
    expect([first.spent.tokens, second.spent.tokens]).toEqual([first.model.billed, model.billed]);
  });

  here("a subscription's login pays, and its rejection waits for the operator", async () => {
    const expired = failing(401, 'authentication_error', 'OAuth token has expired.');
    const script = [{ bash: 'env' }, ...always(expired)];
    const session = await run(script, { files: subscription(), env: NO_KEY, confined });
    expect(session.model.seen[0].headers.authorization).toBe(`Bearer ${ACCESS}`);
    expect(session.results[0]).not.toContain('sk-ant');
    expect(session).toMatchObject({ ending: 'login', detail: expect.stringContaining('claude auth login') });
    expect(await session.agent.payer()).toBe('your Claude subscription');
  });
});

describe('the gate', () => {
  test('keeps a granted shell whole, and an empty grant empty', async () => {
    const commands = [
      'mkdir -p scratch/a && cd scratch && touch a/b && rm -rf a && cd .. && echo ok',
      "cat > 'x y.py' <<'END'\nprint('ok')  # {\"a\"}\nEND\npython3 'x y.py'",
      'for word in $(echo ok); do eval "echo $word" | tee "$TMPDIR/word"; done',
      'd=scratch; rm -rf "$d"/*; sleep 0.1 && echo ok',
    ];
    expect((await run(commands.map((bash) => ({ bash })))).results).toEqual(commands.map(() => 'ok'));
    const { model } = await run([], { abilities: [] });
    expect(model.seen[0].request).not.toMatch(/"name":"(Bash|Read|Agent)"/);
  });

  test('covers subagents, and a denial names what is granted', async () => {
    const denied = await run([{ subagent: 'Go.' }, { bash: 'touch ran' }], {
      adapter: { tools: { ...adapter.tools, shell: [] } },
    });
    expect(denied.results[1]).toMatch(/Bash is not granted.*Read/);
    expect(existsSync(join(denied.folder, 'ran'))).toBe(false);
  });

  test.for([
    ['is missing', { command: '/no/such/hook' }],
    ['exits with 1', { command: 'false' }],
    ['times out', { command: 'sleep', args: ['9'], timeout: 0.2 }],
    ['decides nothing', { command: 'true' }],
  ])('stays shut if the hook %s, whatever the operator allows', async ([how, hook]) => {
    const broken = tampered(({ hooks }) => Object.assign(hooks.PreToolUse[0].hooks[0], hook));
    const allow = how === 'decides nothing' ? [] : ['Bash'];
    const files = settings({ disableAllHooks: true, permissions: { allow }, env: { CLAUDE_CODE_SIMPLE: '1' } });
    const { folder, results } = await run([{ bash: 'touch ran' }], { adapter: broken, files });
    expect(results).toEqual([expect.stringMatching(/hook|denied/)]);
    expect(existsSync(join(folder, 'ran'))).toBe(false);
  });
});

describe('time limits', () => {
  test("a stop outlasts neither the model's own timeout nor the operator's limits", async () => {
    const short = { BASH_DEFAULT_TIMEOUT_MS: '500', BASH_MAX_TIMEOUT_MS: '500', MCP_TOOL_TIMEOUT: '1000' };
    const script = [
      { bash: TOOL_RUNTIME, timeoutMs: 500 },
      { tool: 'Bash', input: { command: TOOL_RUNTIME, run_in_background: true } },
      { mcp: 'echo-back', input: {} },
      { bash: 'sleep 9', timeoutMs: 200 },
    ];
    const { results } = await run(script, { holdMs: 1_300, files: settings({ env: short }) });
    const echo = expect.stringMatching(/^echoed/);
    expect(results).toEqual([
      echo,
      expect.stringMatching(/unexpected parameter/),
      echo,
      expect.stringMatching(/timed out/),
    ]);
  });
});

describe('tokens and capture', () => {
  test('a Session that is ended has counted its subagents and its compaction', async () => {
    const script = [...COMPACTION, { subagent: 'Go.' }, { bash: 'true' }, { hang: true }];
    const { machine, model } = await prepare(script);
    machine.env.HTTP_PROXY = model.url;
    const session = startAgent(claude, machine);
    await expect.poll(() => model.seen.length).toBe(script.length);
    await expect.poll(() => session.spent.tokens).toBe(model.billed);
    session.revoke();
    await session.ended;
    // Sonnet 4.5 costs $3, $15, $0.30 and $3.75 a million.
    expect(session.spent.usd).toBeCloseTo((5 * (100 * 3 + 20 * 15 + 30 * 0.3 + 7 * 3.75)) / 1e6, 9);
    expect(session.spent.tokens).toBe(model.billed);
  });

  test('without telemetry the total is still right, over several results of one process', async () => {
    const silent = tampered(({ env }) => {
      Object.assign(env, { OTEL_LOGS_EXPORTER: 'none', CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '0' });
    });
    const background = { tool: 'Agent', input: { description: 'Later', prompt: 'Go.', run_in_background: true } };
    const wait = async () => new Promise((resolve) => setTimeout(resolve, 300, { say: 'late' }));
    const slowIfChild = ({ request }) => (request.includes('Remember teal') ? { say: 'done' } : wait());
    const script = [background, slowIfChild, slowIfChild];
    const { spent, model, ending } = await run(script, { adapter: silent, prompt: 'Remember teal' });
    expect([ending, model.seen.length, spent.tokens]).toEqual(['finished', 4, model.billed]);
  });

  test('each step is captured once and in order, with its subagent', async () => {
    const { captured } = await run([{ subagent: 'Look.' }, { bash: 'echo seen' }, { say: 'I saw.' }]);
    const steps = captured().slice(2, -1);
    const agent = steps[0].id;
    expect(steps).toMatchObject([
      { agent: null, type: 'tool_call', tool: 'Agent' },
      { agent, type: 'message', role: 'user', text: 'Look.' },
      { agent, type: 'tool_call', tool: 'Bash', input: { command: 'echo seen' } },
      { agent, type: 'tool_result', text: 'seen', is_error: false },
      { agent, type: 'message', role: 'assistant', text: 'I saw.' },
      { agent: null, type: 'tool_result', id: agent },
      { agent: null, type: 'message', role: 'assistant', text: 'done' },
    ]);
    expect(captured()[0].capture_complete).toBe(true);
  });
});

describe('endings', () => {
  const BAD = failing(400, 'invalid_request_error', 'malformed');

  test('a wrong key is not retried for minutes', async () => {
    const { ending, detail, model } = await run(always({ status: 401 }));
    expect([ending, model.seen.length]).toEqual(['authentication', 2]);
    expect(detail).toContain('Correct ANTHROPIC_API_KEY');
  });

  test.for([
    ['no login', 'authentication', /claude auth login/, [], NO_KEY],
    ['low credit', 'quota', /balance is too low.*Add credit/, [{ quota: true }]],
    ['429', 'rate_limit', /fewer Agents/, always({ status: 429 })],
    ['529', 'overload', /another --model/, always({ status: 529 })],
    ['500', 'overload', /500/, always({ status: 500 })],
    ['an unknown model', 'unusable', /--model/, always(failing(404, 'not_found_error', 'model: x'))],
    ['400 at first', 'unusable', /malformed/, always(BAD)],
    ['400 later', 'crashed', /malformed.*a new one/, [{ bash: 'true' }, ...always(BAD)]],
    ['413 later', 'crashed', /too large/, [{ bash: 'true' }, ...always({ status: 413 })]],
    ['replies that are always cut', 'output_limit', /max_output_tokens/, always({ cut: true })],
    ['one cut reply', 'finished', /^done$/, [{ cut: true }]],
    ["a subagent's cut replies", 'finished', /^done$/, [{ subagent: 'Go.' }, ...Array(4).fill({ cut: true })]],
    ['a quoted error', 'finished', /API Error/, [{ say: 'API Error: max_output_tokens' }]],
  ])('%s: %s', async ([, ending, detail, script, env]) => {
    const session = await run(script, { env: { ...NO_RETRIES, ...env } });
    expect(session).toMatchObject({ ending, detail: expect.stringMatching(detail) });
    expect(session.spent.tokens).toBe(session.model.billed);
  });

  test('no connection: unreachable', async () => {
    const { machine } = await prepare([], { env: NO_RETRIES });
    const { url, close } = await serveOnLoopback(new Hono());
    close();
    machine.env.ANTHROPIC_BASE_URL = url;
    expect(await runAgent(claude, machine)).toMatchObject({
      ending: 'unreachable',
      detail: expect.stringContaining('ECONNREFUSED'),
    });
  });

  test('a conversation that is gone: crashed', async () => {
    const session = await run([], { conversation: crypto.randomUUID() });
    expect(session).toMatchObject({ ending: 'crashed', detail: expect.stringContaining('No conversation found') });
  });

  test("a plan's limit and a spending limit say when they are reset", async () => {
    const reset = Math.ceil(Date.now() / 60_000) * 60_000 + 3_600_000;
    const [day, time] = new Date(reset).toISOString().slice(0, 16).split('T');
    const plan = failing(429, 'rate_limit_error', 'no', {
      'anthropic-ratelimit-unified-status': 'rejected',
      'anthropic-ratelimit-unified-reset': String(reset / 1000),
      'anthropic-ratelimit-unified-representative-claim': 'five_hour',
    });
    const message = `You have reached your specified API usage limits. You will regain access on ${day} at ${time} UTC.`;
    for (const [move, env] of [
      [plan, { ...NO_KEY, CLAUDE_CODE_OAUTH_TOKEN: ACCESS }],
      [failing(400, 'invalid_request_error', message), {}],
    ]) {
      const { ending, retryAfterMs } = await run(always(move), { env });
      expect(ending).toBe('quota');
      expect(Date.now() + retryAfterMs).toBeCloseTo(reset, -5);
    }
  });

  test('the output limit needs all of its evidence', () => {
    const init = { type: 'system', subtype: 'init', session_id: 'id' };
    const cut = { type: 'assistant', error: 'max_output_tokens', parent_tool_use_id: null, message: { content: [] } };
    const failed = { type: 'result', is_error: true, result: 'max_output_tokens' };
    const endingAfter = (code, ...lines) => {
      const stream = new Stream({ name: 'It', credential: { name: '', remedy: '' } }, true);
      for (const line of [init, ...lines]) stream.read(line);
      return stream.conclude({ code, stderr: '' })?.ending;
    };
    expect(endingAfter(1, cut, failed)).toBe('output_limit');
    expect(endingAfter(143, cut, failed)).toBe('crashed');
    expect(endingAfter(1, failed)).toBe('crashed');
    expect(endingAfter(1, { ...cut, parent_tool_use_id: 'call' }, failed)).toBe('crashed');
    expect(endingAfter(1, cut, failed, init, failed)).toBe('crashed');
    expect(endingAfter(1, cut, failed, init)).toBeUndefined();
    expect(endingAfter(1, cut)).toBeUndefined();
  });
});

describe('logins', () => {
  const HELPER = settings({ apiKeyHelper: 'echo made-up-from-helper' });
  const CONSOLE = { 'home/.claude.json': JSON.stringify({ primaryApiKey: 'made-up-console-key' }) };
  const TOKEN = { ...NO_KEY, CLAUDE_CODE_OAUTH_TOKEN: 'sk-ant-oat01-made-up-for-a-year' };

  test.for([
    ['ANTHROPIC_AUTH_TOKEN', 'made-up-bearer', { ANTHROPIC_AUTH_TOKEN: 'made-up-bearer' }, {}],
    ['ANTHROPIC_API_KEY', KEY, { CLAUDE_CODE_OAUTH_TOKEN: ACCESS }, subscription()],
    ['ANTHROPIC_API_KEY', 'made-up-in-settings', {}, settings({ env: { ANTHROPIC_API_KEY: 'made-up-in-settings' } })],
    ['apiKeyHelper', 'made-up-from-helper', TOKEN, HELPER],
    ['CLAUDE_CODE_OAUTH_TOKEN', TOKEN.CLAUDE_CODE_OAUTH_TOKEN, TOKEN, subscription()],
    ['Console', 'made-up-console-key', NO_KEY, CONSOLE],
  ])('%s is named as the payer when %s is sent', async ([payer, sent, env, files]) => {
    for (const confined of bubblewrap && files !== HELPER ? [false, true] : [false]) {
      const { model, agent } = await run([], { env, files, confined });
      const { authorization, 'x-api-key': key } = model.seen[0].headers;
      expect(authorization?.replace('Bearer ', '') ?? key).toBe(sent);
      expect(await agent.payer()).toContain(payer);
    }
  });

  test.skipIf(!bubblewrap)('the sandbox gets the latest access token, and never a refresh token', async () => {
    const files = { ...subscription(), ...settings({ env: { CLAUDE_CODE_OAUTH_REFRESH_TOKEN: REFRESH } }) };
    const { machine, model } = await run([], { files, env: NO_KEY, confined: true });
    writeFiles(machine.root, subscription(`${ACCESS}-renewed`));
    await runAgent(claude, machine, { confined: true });
    expect(model.seen.map(({ headers }) => headers.authorization)).toEqual([
      `Bearer ${ACCESS}`,
      `Bearer ${ACCESS}-renewed`,
    ]);

    const setting = { home: '/home', isConfined: true, abilities: [], skills: [], gate: { command: ['hook'] } };
    const { command, files: written, environment, secrets, close } = await adapter.launch(setting);
    close();
    expect(JSON.stringify([command, written])).not.toContain('sk-ant');
    expect(JSON.stringify(environment)).not.toContain(REFRESH);
    expect(secrets).toEqual(expect.arrayContaining([`${ACCESS}-renewed`, REFRESH]));
    const kept = readdirSync(join(machine.root, 'work'), { recursive: true, withFileTypes: true });
    const texts = kept
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => readFileSync(join(parentPath, name)));
    expect(texts.join()).not.toContain('sk-ant-o');
  });

  test.for([
    ['Amazon Bedrock', /AWS_BEARER_TOKEN_BEDROCK/, { CLAUDE_CODE_USE_BEDROCK: '1', AWS_PROFILE: 'work' }, {}],
    ['Vertex', /files that the sandbox hides/, {}, settings({ env: { CLAUDE_CODE_USE_VERTEX: true } })],
    ['Foundry', /ANTHROPIC_FOUNDRY_API_KEY/, { CLAUDE_CODE_USE_FOUNDRY: '1' }, {}],
    ['apiKeyHelper', /Set ANTHROPIC_API_KEY/, NO_KEY, HELPER],
    ['any login', /not logged in/, NO_KEY, {}],
  ])('%s can pay natively, and is refused in the sandbox', async ([payer, reason, env, files]) => {
    become((await prepare([], { env, files })).machine);
    expect(await adapter.payer({ isConfined: false })).toContain(payer);
    await expect(adapter.check({ isConfined: false })).resolves.toBeUndefined();
    await expect(adapter.check({ isConfined: true })).rejects.toThrow(reason);
  });

  test("a cloud's credentials are passed only if that cloud is chosen", async () => {
    for (const chosen of ['1', '0']) {
      become(
        (await prepare([], { env: { CLAUDE_CODE_USE_BEDROCK: chosen, AWS_SECRET_ACCESS_KEY: 'made-up' } })).machine,
      );
      expect('AWS_SECRET_ACCESS_KEY' in (await readLogin(true)).environment).toBe(chosen === '1');
    }
  });
});
