// Qoder cannot be pointed at a scripted model. A stand-in here prints what Qoder's documentation says it would, and
// its two real complaints, so these tests show only that the adapter holds together.
import { spawnSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { qoder } from '../../src/agent/adapters/qoder/adapter.ts';
import { become, runAgent } from '../support/agents.ts';
import { Sandbox } from '../support/sandbox.ts';

const QODER = { cli: 'qodercli', model: 'auto' };
const TOKEN = { QODER_PERSONAL_ACCESS_TOKEN: 'made-up-token-for-qoder' };
const INIT = { type: 'system', subtype: 'init', session_id: 'first', model: 'auto' };
const reply = (content, more = {}) => ({
  type: 'assistant',
  parent_tool_use_id: null,
  message: { id: 'one', model: 'auto', content, usage: { input_tokens: 100, output_tokens: null } },
  ...more,
});

function machineWith({ lines = [], stderr = '', status = 0, env = {} }) {
  const machine = new Sandbox({
    'bin/qodercli': `#!/bin/sh\nprintf '%s\\n' "$@" > arguments\ncat "$0.out"\ncat "$0.err" >&2\nexit ${status}\n`,
    'bin/qodercli.out': lines.map((line) => `${JSON.stringify(line)}\n`).join(''),
    'bin/qodercli.err': stderr,
    'lore/tiling/SKILL.md': 'Use tiles of 64.',
  });
  chmodSync(join(machine.root, 'bin/qodercli'), 0o755);
  Object.assign(machine.env, { PATH: `${machine.root}/bin:${machine.env.PATH}` }, env);
  return machine;
}

test('it is given its choices and Skills, and its stream is read', async () => {
  const result = { type: 'result', is_error: false, result: 'done', usage: { input_tokens: 100, output_tokens: 20 } };
  const machine = machineWith({ lines: [INIT, reply([{ type: 'text', text: 'done' }]), result], env: TOKEN });
  const skills = [join(machine.root, 'lore/tiling')];
  const session = await runAgent(QODER, machine, {
    effort: 'high',
    conversation: 'first',
    abilities: ['read'],
    skills,
  });

  expect(session).toMatchObject({ ending: 'finished', detail: 'done', conversation: 'first', spent: { tokens: 120 } });
  expect(session.captured()).toContainEqual(expect.objectContaining({ role: 'assistant', text: 'done' }));
  const given = readFileSync(join(session.folder, 'arguments'), 'utf8');
  expect(given).toMatch(/--tools=Read,Glob,Grep\n.*--model=auto\n--reasoning-effort=high\n--resume=first/s);
  expect(given).not.toContain(TOKEN.QODER_PERSONAL_ACCESS_TOKEN);
  const plugin = /--plugin-dir=(.*)/.exec(given)[1];
  expect(readFileSync(join(plugin, 'skills/tiling/SKILL.md'), 'utf8')).toBe('Use tiles of 64.');
});

test.each(['false', '/no/such/hook'])(
  'a hook that fails as %s does gives the status that blocks a call',
  async (hook) => {
    become(machineWith({}));
    const { files } = await qoder.launch({ home: '/home', abilities: [], skills: [], gate: { command: [hook] } });
    const { command, args } = JSON.parse(files['qoder-settings.json']).hooks.PreToolUse[0].hooks[0];
    expect(spawnSync(command, args).status).toBe(2);
  },
);

const failingWith = (error) => ({
  lines: [INIT, reply([], { error }), { type: 'result', is_error: true, errors: ['no'] }],
});

test.each([
  ['login', /qodercli login/, { stderr: '\x1b[31mNot logged in · Please run /login\x1b[0m' }],
  ['unreachable', /network/, { stderr: 'An unexpected critical error occurred:TypeError: fetch failed', env: TOKEN }],
  ['authentication', /Correct QODER_/, { ...failingWith('authentication_failed'), env: TOKEN }],
  ['quota', /Add credit/, failingWith('billing_error')],
  ['rate_limit', /rate-limited/, failingWith('rate_limit')],
  ['output_limit', /max_output_tokens/, failingWith('max_output_tokens')],
])('it ends as %s', async (ending, detail, behaviour) => {
  const session = await runAgent(QODER, machineWith({ ...behaviour, status: 1 }));
  expect(session).toMatchObject({ ending, detail: expect.stringMatching(detail) });
});

test('it says that it is unverified, and needs a token in the sandbox', async () => {
  become(machineWith({}));
  expect(await qoder.payer({ isConfined: false })).toMatch(/your Qoder login.*unverified/);
  await expect(qoder.check({ isConfined: true })).rejects.toThrow(/Set QODER_PERSONAL_ACCESS_TOKEN/);
  become(machineWith({ env: TOKEN }));
  await expect(qoder.check({ isConfined: true })).resolves.toBeUndefined();
});
