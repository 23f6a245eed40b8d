import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { WorldPlan } from '../../src/harness/bundle/world-plan.ts';
import { Fault } from '../../src/harness/fault.ts';
import { Box } from '../../src/harness/world/box.ts';
import { Worlds } from '../../src/harness/world/worlds.ts';
import { tempFolder } from '../support/folders.ts';
import { AWKWARD, contractFor, resolving, talk } from '../support/transports.ts';

let box: Box;
beforeAll(async () => {
  box = await Box.open({ writable: [], readOnly: [], isConfined: false });
});
afterAll(() => box.close());

function inBox(script = '', files = '') {
  const cwd = tempFolder({ 'agent.sh': script });
  const started = [];
  const run = async (command) => {
    const filled = command.map((part) => part.replace('{{FILES}}', files));
    started.push(await box.spawn(filled, { cwd, env: {} }));
    return started.at(-1);
  };
  return { run, start: (extra) => run(['sh', 'agent.sh', ...extra]), started, cwd };
}

describe('stdio', () => {
  const stdio = (options) => resolving({ options }, contractFor('stdio'));

  test('a line a turn, and the agent may save its work at the end', async () => {
    const agent = inBox('while read -r line; do printf "%s\\n" "$line"; done; echo > saved');
    expect((await talk(await stdio({}), agent, [AWKWARD, 'b'])).said).toEqual([AWKWARD.replace('\r\n', ' '), 'b']);
    expect(existsSync(join(agent.cwd, 'saved'))).toBe(true);
  });

  test('JSON lines, among log lines', async () => {
    const transport = await stdio({ send: { text: '{{message}}' }, reply: { format: 'json', path: 'text' } });
    const agent = inBox('while read -r line; do echo thinking; printf "%s\\n" "$line"; done');
    expect((await talk(transport, agent, [AWKWARD, 'b'])).said).toEqual([AWKWARD, 'b']);
  });

  test('lines until a marker', async () => {
    const agent = inBox('while read -r line; do echo "$line"; echo more; echo END; done');
    const transport = await stdio({ reply: { until: { $data: 'END' } } });
    expect((await talk(transport, agent, ['a', 'b'])).said).toEqual(['a\nmore', 'b\nmore']);
  });

  test('a REPL with a banner, colours and a goodbye', async () => {
    const agent = inBox(`echo Welcome
      while printf '\\033[1mYou:\\033[0m '; read -r line; do
        [ "$line" = bye ] && { echo 'Bot: Bye'; exit; }
        echo "Bot: $line"; sleep 0.05; echo; echo 'You: is a prompt'
      done`);
    const transport = await stdio({ prompt: '^You:', reply: { pattern: 'Bot: (.*)' } });
    expect(await talk(transport, agent, ['a', 'bye'])).toMatchObject({
      said: ['a\n\nYou: is a prompt', 'Bye'],
      error: undefined,
    });
  });

  test('a process a turn gets the words as one argument that is not an option, or on stdin', async () => {
    const agent = inBox('printf "%s|%s|%s" "$#" "$1" "$(cat)"');
    const byArgument = await stdio({ process: 'per_turn', args: ['{{message}}'] });
    const words = AWKWARD.replace('\r', '');
    expect((await talk(byArgument, agent, [words])).said).toEqual([`1| ${words}|`]);
    const byInput = await stdio({ process: 'per_turn', args: ['--id={{thread}}'] });
    expect((await talk(byInput, agent, ['a', 'b'])).said).toEqual(['1|--id=thread-1|a', '1|--id=thread-1|b']);
  });

  test.each([
    [{}, 'echo boom >&2; exit 4', 'agent_died', /status 4/],
    [{ prompt: '>' }, 'printf "> "; read a; echo half; exit 1', 'agent_died', /status 1/],
    [{ process: 'per_turn' }, 'echo fine; exit 1', 'agent_died', /status 1/],
    [{ prompt: '>' }, 'printf "User: "; sleep 60', 'agent_timeout', /User: /],
    [{ process: 'per_turn' }, 'sleep 60', 'agent_timeout', /0\.5 s/],
    [{ prompt: '>' }, 'yes', 'reply_too_large', /8 MiB/],
  ])('%j with `%s` is %s, and the process is ended', async (options, script, code, message) => {
    const agent = inBox(script);
    const turnTimeoutMs = code === 'agent_timeout' ? 500 : 20_000;
    const { fault, error } = await talk(await stdio(options), agent, ['a'], { turnTimeoutMs });
    expect([fault, error.message]).toEqual([`agent/${code}`, expect.stringMatching(message)]);
    await agent.started[0].exited;
  });
});

describe('written runners', () => {
  /** The user's first words say how it is to go wrong. */
  const RUNNER = `
    import { setTimeout as sleep } from 'node:timers/promises';
    import { label } from './label.mjs';
    const now = () => new Date().toISOString();
    export async function run({ url, user, runTool, thread, options, agentFailed }) {
      const outcome = { turns: 0, transcript: [], started_at: now() };
      let how, reply;
      for (let words; (words = await user.next(reply)) !== null; ) {
        how ??= words;
        console.log('noise');
        if (how === 'throw') throw new Error('oops');
        if (how === 'exit') process.exit(5);
        if (how === 'hang') await sleep(60_000);
        if (how === 'blame') agentFailed('It answered 500');
        if (how === 'tool') words = await runTool('refund', { id: 1 });
        if (url) words = await (await fetch(url, { method: 'POST', body: words })).json();
        reply = how === 'object' ? {} : [label, thread, options.tag, words].join(' ');
        outcome.turns += 1;
        outcome.transcript.push({ role: 'user', text: 'rewritten', at: now() }, { role: 'agent', text: reply, at: now() });
        if (how === 'hang up') break;
        if (how === 'cut') return;
      }
      await sleep(2);
      return { ...outcome, ended_at: now(), ...(how?.startsWith('{') && JSON.parse(how)) };
    }`;
  const written = (declared = {}, label = 'A', isConfined = false) => {
    const files = { 'world/calls/chat.mjs': RUNNER, 'world/calls/label.mjs': `export const label = '${label}';` };
    const all = { runner: 'calls.chat:run', transport: 'http', options: { tag: 't' }, ...declared };
    return resolving(all, contractFor(), files, isConfined);
  };

  const hosting = ({ folder }) => inBox('sound', join(folder, 'world'));

  test('it drives calls in a real world from one kept process, and the user is quoted as we gave it', async () => {
    const transport = await written({}, 'A', true);
    const server = `require('node:http')
      .createServer((request, response) => response.end(request.headers['content-length']))
      .listen(process.env.PORT)`;
    const plan = WorldPlan.parse({ format: 1, agent: { command: ['node', 'agent.cjs'] } });
    const settings = { repository: tempFolder({ 'agent.cjs': server }), isConfined: true, allowedHosts: [] };
    const worlds = await Worlds.prepare(transport.folder, plan, { ...settings, isServer: true, warn() {} });
    onTestFinished(() => worlds.close());
    const world = await worlds.open(() => {});
    const run = vi.spyOn(world.agent, 'run');
    const calling = (...args) => world.reset([]).then(() => talk(transport, world.agent, ...args));

    expect(await calling(['one', 'three'])).toMatchObject({
      transcript: ['user: one', 'agent: A thread-1 t 3', 'user: three', 'agent: A thread-1 t 5'],
      error: undefined,
    });
    expect((await calling(['tool'], { runTool: async () => '7 chars' })).said).toEqual(['A thread-1 t 7']);
    expect(await calling(['hang up', 'x'])).toMatchObject({ said: ['A thread-1 t 7'], error: undefined });
    expect(run).toHaveBeenCalledOnce();
    await (await run.mock.results[0].value).kill();
    expect((await calling()).said).toEqual(['A thread-1 t 5']);
  });

  test('requires is inherited, overridden or warned of, and each bundle has its own code', async () => {
    const [named, empty, fresh] = await Promise.all([
      written(),
      written({ requires: [] }, 'B'),
      written({ transport: undefined, runner: 'world/calls/chat.mjs:run' }, 'C'),
    ]);
    expect(named).toMatchObject({ key: 'http', requires: ['turns', 'transcript', 'timing'], warnings: [] });
    expect(empty).toMatchObject({ requires: [], warnings: [] });
    expect(fresh).toMatchObject({ key: 'declared', requires: [], warnings: [expect.stringContaining('nothing')] });
    const agent = hosting(empty);
    const bare = '{"turns":null,"transcript":null,"ended_at":null}';
    expect(await talk(empty, agent, [bare])).toMatchObject({ said: [`B thread-1 t ${bare}`], error: undefined });
    expect((await talk(fresh, hosting(fresh))).said).toEqual(['C thread-1 t hello']);
    expect((await talk(empty, agent, ['cut'])).error.message).toContain("without the agent's reply");
  });

  test('a shortfall names what is owed and keeps what was returned', async () => {
    const transport = await written({ requires: ['turns', 'transcript', 'timing', 'recordings'] });
    const agent = hosting(transport);
    const returning = (changes) => talk(transport, agent, [JSON.stringify({ recordings: ['agent.sh'], ...changes })]);
    expect((await returning({})).error).toBeUndefined();
    for (const [changes, owed] of [
      [{ turns: 2 }, 'turns'],
      [{ transcript: [] }, 'transcript'],
      [{ ended_at: 'soon' }, 'timing'],
      [{ ended_at: '2001-01-01T00:00:00Z' }, 'timing'],
      [{ started_at: '2001-01-01T00:00:00Z', ended_at: '2001-01-02T00:00:00Z' }, 'timing'],
      [{ recordings: [] }, 'recordings'],
      [{ recordings: ['gone.wav'] }, 'recordings'],
    ]) {
      const { fault, error, said } = await returning(changes);
      expect([fault, said.length]).toEqual(['simulator/call_evidence_missing', 1]);
      expect(error).toMatchObject({ message: expect.stringContaining(`short. ${owed}: `), outcome: changes });
    }
    expect((await returning({ turns: 0, transcript: [] })).fault).toBe('simulator/evidence_missing');
    expect((await talk(transport, agent, [])).fault).toBe('simulator/evidence_missing');
  });

  test('each failure has its owner, and ends the process', async () => {
    const transport = await written();
    const crash = new Fault('environment', 'tool_crashed', 'no');
    for (const [how, fault, message] of [
      ['throw', 'simulator/runner_failed', /oops.*chat\.mjs:\d+/],
      ['exit', 'simulator/runner_failed', /status 5/],
      ['hang', 'simulator/runner_failed', /silent/],
      ['object', 'simulator/runner_failed', /wrong argument/],
      ['blame', 'agent/agent_error', /answered 500/],
      ['tool', 'environment/tool_crashed', /no/],
    ]) {
      const agent = hosting(transport);
      const more = { runTool: () => Promise.reject(crash), turnTimeoutMs: how === 'hang' ? 1 : 20_000 };
      const result = await talk(transport, agent, [how], more);
      expect([result.fault, result.error.message]).toEqual([fault, expect.stringMatching(message)]);
      await agent.started[0].exited;
    }
  });

  test.each([
    ['r', '', /must be module:export/],
    ['../r:run', '', /must be module:export/],
    ['other:run', '', /other\.mjs does not exist/],
    ['r:run', 'export function run( {', /r\.mjs: .*SyntaxError/],
    ['r:run', 'throw new RangeError("early")', /r\.mjs: .*RangeError: early/],
    ['r:run', 'process.exit(0)', /r\.mjs: .*exited/],
    ['r:run', 'export const walk = () => {}', /r\.mjs: .*no function "run".*walk/],
  ])('%s with `%s` is unresolved', async (runner, source, cause) => {
    const { message } = await resolving({ runner }, contractFor(), { 'world/r.mjs': source }).catch((error) => error);
    expect(message).toMatch(/^transport_unresolved: /);
    expect(message).toMatch(cause);
  });
});
