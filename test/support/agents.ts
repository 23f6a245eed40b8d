// One Session of a real CLI in this process, with no campaign around it. Its MCP server reaches a Tool Runtime that only echoes.
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Hono } from 'hono';
import { onTestFinished, vi } from 'vitest';
import { Activity } from '../../src/agent/activity.ts';
import { ADAPTERS } from '../../src/agent/adapters/index.ts';
import { Agent } from '../../src/agent/agent.ts';
import { Sandbox as Bubblewrap } from '../../src/agent/sandbox/sandbox.ts';
import { NOTHING_SPENT } from '../../src/agent/spending.ts';
import { serveOnLoopback } from '../../src/system/loopback.ts';
import { Secrets } from '../../src/system/secrets.ts';
import { launcherSource, MCP_LAUNCHER } from '../../src/tools/launcher.ts';
import { LIST_ROUTE, ROUTE, TOKEN_VARIABLE, URL_VARIABLE } from '../../src/tools/protocol.ts';
import type { Dialect } from './model-server.ts';
import { python } from './programs.ts';
import type { Sandbox } from './sandbox.ts';

const ECHO = {
  name: 'echo-back',
  description: 'Echoes.',
  inputSchema: { type: 'object', properties: { text: { type: 'string' } } },
};
const EVERYDAY = ['read', 'write', 'shell', 'subagents', 'skills', 'planning'];

/** Leaves this process only the machine's environment, so that no real credential can reach an Agent. */
export function become({ env }: Sandbox) {
  for (const name of Object.keys({ ...process.env, ...env })) vi.stubEnv(name, env[name]);
  onTestFinished(() => void vi.unstubAllEnvs());
}

let count = 0;

/**
 * Each call of the tool `echo-back`, or of `tools/sandbox.py`, suspends the Agent for `holdMs`. `where` names the
 * folder of its draft and home. `adapter` changes what the CLI's own adapter does.
 */
export function startAgent(
  { cli, model }: Pick<Dialect, 'cli' | 'model'>,
  machine: Sandbox,
  { confined = false, procMode = 'private', holdMs = 0, where = 'work', abilities = EVERYDAY, ...more } = {},
) {
  const {
    prompt = 'Go.',
    conversation = null,
    isWatched = true,
    needsPrice = false,
    checkpoints = null,
    ...options
  } = more;
  const folder = join(machine.root, where, 'draft');
  mkdirSync(folder, { recursive: true });
  become(machine);
  const id = `session-${count++}`;
  const revocation = new AbortController();
  const activity = new Activity(() => {});
  const agent = new Agent({
    name: cli,
    model,
    effort: null,
    skills: [],
    timeoutMs: 1e9,
    sandbox: confined
      ? new Bubblewrap({ bwrap_executable: 'bwrap', read_only_paths: [], proc_mode: procMode }, python)
      : null,
    hidden: [],
    captureFolder: join(machine.root, 'captures'),
    ...options,
    adapter: { ...ADAPTERS[cli], ...options.adapter },
  });
  const session = {
    agent,
    folder,
    activity,
    conversation: null as string | null,
    spent: NOTHING_SPENT,
    warnings: [] as string[],
    revoke: () => revocation.abort(),
    /** The lines of its conversation.jsonl. */
    captured: () =>
      readFileSync(join(machine.root, 'captures', id, 'conversation.jsonl'), 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ended: run(),
  };
  onTestFinished(async () => {
    session.revoke();
    await session.ended.catch(() => {});
  });
  return session;

  async function run() {
    const app = new Hono()
      .post(LIST_ROUTE, (context) => context.json({ tools: [ECHO] }))
      .post(ROUTE, async (context) => {
        const request = await context.req.text();
        await activity.whileWaiting(() => sleep(holdMs));
        return context.json({ exit_code: 0, stdout: `echoed ${request}\n`, stderr: '' });
      });
    const runtime = await serveOnLoopback(app);
    const launchers = { 'tools/sandbox.py': launcherSource() };
    const invocation = {
      id,
      prompt: async () => prompt,
      folder,
      state: join(machine.root, where, 'agent'),
      conversation,
      grant: { abilities, isWatched },
      mcp: MCP_LAUNCHER,
      reserved: launchers,
      launchers,
      environment: { [URL_VARIABLE]: runtime.url, [TOKEN_VARIABLE]: 'made-up-capability' },
    };
    const oversight = {
      signal: revocation.signal,
      activity,
      secrets: new Secrets(),
      checkpoints,
      prices: {},
      needsPrice,
      onStarted: (started) => Object.assign(session, { conversation: started }),
      onSpent: (spent) => Object.assign(session, { spent }),
      warn: (message) => session.warnings.push(message),
    };
    return agent.run(invocation, oversight).finally(runtime.close);
  }
}

/** Runs it to its end. */
export async function runAgent(...args: Parameters<typeof startAgent>) {
  const session = startAgent(...args);
  const conclusion = await session.ended;
  return { ...session, ...conclusion };
}
