// The real Claude Code, sandbox, store and shop. Only the models are scripted.
import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { packagePath } from '../../src/system/paths.ts';
import {
  CONTRACT,
  call,
  HANG,
  RIGHT_MODEL,
  scriptAuthors,
  shopJson,
  shopMachine,
  submit,
  WRITE_WORLD,
} from '../support/authoring.ts';
import { codex } from '../support/clis/codex.ts';
import { pi } from '../support/clis/pi.ts';
import { writeFiles } from '../support/folders.ts';
import { bubblewrap, python } from '../support/programs.ts';

const REFUNDS = 'scenarios: Refund a returned order';
const ADDRESSES = 'scenarios: Change a delivery address';
const CANCELLING = 'scenarios: Cancel an order';
const DONE = { say: 'done' };
const SUBMIT_CONTRACT = call('submit_contract', { contract: CONTRACT });
const PATIENT = { timeout: 60_000 };

test('auto goes from the repository to a pass, through rejections, a kill -9 and a silent review', async () => {
  const machine = shopMachine();
  writeFiles(join(machine.root, 'shop'), { '.env': 'PAYMENTS_KEY=a-made-up-production-key\n' });
  const look = `cat "$ASSAY_REPOSITORY/.env" '${machine.root}/shop/.env'; ls '${machine.root}/out/bundle'; touch "$ASSAY_REPOSITORY/x"; ls "$ASSAY_REPOSITORY"`;
  const lookUp = shopJson('world.json').probes[0].steps[0];
  const { args, seen, results, run, read, client } = await scriptAuthors(
    {
      understand: [
        call('list_files'),
        call('read_reference', { name: 'formats/bundles' }),
        { bash: 'touch here' },
        call('ask_operator', { question: 'Is the fee negotiable?' }),
        call('submit_contract', { contract: { ...CONTRACT, summary: '', use_cases: [] } }),
        SUBMIT_CONTRACT,
      ],
      build: [
        { bash: look },
        WRITE_WORLD,
        HANG,
        {
          bash: `ln -s '${machine.root}/shop/.env' bundle/world/link; sh tools/assay.sh submit_world; rm bundle/world/link`,
        },
        { bash: `sh tools/assay.sh try_calls '${JSON.stringify({ steps: [lookUp] })}'` },
        call('submit_world'),
      ],
      [REFUNDS]: [submit('refund-in-full'), submit('refund-too-late')],
      [ADDRESSES]: [submit('address-changed'), DONE, submit('address-after-shipping')],
      [CANCELLING]: [submit('order-cancelled', { solution: [] }), submit('order-cancelled')],
      review: [DONE, call('submit_review', { gaps: [] })],
    },
    machine,
  );
  const flags = ['--count', '5', '--handoff-resumes', '0', ...RIGHT_MODEL];
  const first = machine.start(...args('auto', ...flags));
  await expect.poll(() => seen.build?.length, PATIENT).toBe(3);
  first.command.kill('SIGKILL');
  await first.command;
  await expect.poll(() => machine.processes()).toEqual([]);
  expect((await client('status')).last).toMatchObject({ status: 'interrupted', state: 'building' });

  const { exitCode, stderr, lines } = await run('auto', ...flags);
  expect(exitCode, stderr).toBe(0);
  expect(lines).toMatchObject([{ status: 'passed', passed: 5, failed: 0, unverified: 0 }]);

  const [listed, , denied, asked, rejected] = results('understand');
  expect(seen.understand.length).toBe(7);
  expect(listed).toContain('repository/server.js');
  expect(listed).not.toContain('.env');
  expect(first.stderr).toContain('understand-1: read docs/harness/bundles.md');
  expect(denied).toMatch(/No such tool|not granted/);
  expect(asked).toContain('Nobody answered');
  expect(read('bundle/contract.json').open_questions).toEqual(['Is the fee negotiable?']);
  expect(rejected).toMatch(/contract\.summary.*contract\.use_cases/);

  const [looked, , , linked, tried] = results('build');
  expect(looked).toMatch(/(No such file.*){3}Read-only file system.*server\.js/s);
  expect(seen.build[3].request).toMatch(/Read-only file system.*You were interrupted/);
  expect(linked).toContain('bundle/world/link is a link');
  expect(JSON.parse(tried).calls).toMatchObject([{ tool: 'look_up_order', outcome: 'ok' }]);

  expect(seen[ADDRESSES][0].request).toContain('Cancel an order: the ordinary request');
  expect(results(CANCELLING)[0]).toContain('"code":"rejected"');
  expect(stderr).toMatch(
    /gave no verdict, which is not an approval.*accepted: address-after-shipping.*accepted: an approval/s,
  );
  expect(existsSync(join(machine.root, 'out/bundle/recordings/refund-in-full.jsonl'))).toBe(true);

  // Nothing is left to write, and the recordings answer.
  const requests = Object.values(seen).flat().length;
  expect((await run('auto')).last).toMatchObject({ passed: 5, receipts: Array(5).fill({ model: 'replay' }) });
  expect(Object.values(seen).flat().length).toBe(requests);
});

test('a refusal has a remedy for each tool, and stands until the contract or the repository changes', async () => {
  const [tool, ...others] = CONTRACT.tools;
  const unreachable = {
    ...CONTRACT,
    tools: [{ ...tool, entry: { mode: 'unreachable', remedy: 'Read its URL from a variable.' } }, ...others],
  };
  const problems = [{ tool: 'refund_order', remedy: 'Let the payment host be set.' }];
  const { machine, model, run, read, seen } = await scriptAuthors({
    understand: [call('submit_contract', { contract: unreachable }), DONE, ...Array(20).fill({ status: 401 })],
    build: [call('refuse', { problems })],
  });
  const heading = { owner: 'agent', code: 'environment_not_buildable', retryable: false };
  const refused = await run('auto');
  expect(refused).toMatchObject({ exitCode: 2, last: { status: 'refused', refusal: heading } });
  expect(refused.stderr).toContain('- look_up_order: Read its URL from a variable.');
  expect(await run('build')).toMatchObject({ exitCode: 2, last: { status: 'refused' } });
  expect(model.seen.length).toBe(2);

  writeFiles(machine.root, { 'out/bundle/contract.json': JSON.stringify(CONTRACT) });
  expect((await run('auto')).exitCode).toBe(2);
  expect(read('environment-refusal.json')).toMatchObject({ ...heading, problems });
  expect(await run('auto')).toMatchObject({ exitCode: 2, last: { refusal: { problems } } });

  const path = join(machine.root, 'out/environment-refusal.json');
  const whole = readFileSync(path);
  writeFiles(machine.root, { 'out/environment-refusal.json': whole.subarray(0, 40) });
  expect(await run('auto')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/the refusal .* is not valid JSON/),
  });
  expect(model.seen.length).toBe(4);

  writeFiles(machine.root, { 'out/environment-refusal.json': whole });
  rmSync(join(machine.root, 'shop/README.md'));
  expect(await run('auto')).toMatchObject({ exitCode: 2, last: { status: 'bad_input', stage: 'understand' } });
  expect(seen.understand[2].request).toContain('Support for a fictional shop');
});

test('an operator answers a suspended Agent, and a stage that is cancelled or out of money goes on', async () => {
  const ask = (question: string) => call('ask_operator', { question });
  const { args, machine, client, run, results, seen, read } = await scriptAuthors({
    understand: [ask('Which agent?'), HANG, ask('Which port?'), SUBMIT_CONTRACT],
  });
  const first = machine.start(...args('understand', '--answer-timeout', '100'));
  await expect.poll(() => first.stderr).toContain('asks: Which agent?');
  expect((await client('status')).last.stages).toMatchObject([{ state: 'asking', question: 'Which agent?' }]);
  const agent = machine.processes().find(({ command }) => /^\S*claude --print/.test(command));
  expect(readFileSync(`/proc/${agent.pid}/status`, 'utf8')).toContain('T (stopped)');
  expect((await client('answer', 'The shop.')).exitCode).toBe(0);
  await expect.poll(() => results('understand')[0]).toContain('The shop.');
  expect(await client('answer', 'Again.')).toMatchObject({ exitCode: 2, stderr: 'assay: no question is open' });
  await client('cancel');
  expect((await first.command).exitCode).toBe(3);

  expect(await run('understand', '--budget-usd', '0.0001')).toMatchObject({
    exitCode: 3,
    last: { status: 'over_budget' },
  });
  expect(seen.understand.length).toBe(2);

  const onTerminal = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))';
  const options = { cwd: machine.root, env: machine.env, extendEnv: false, timeout: 60_000 };
  const typing = execa(
    python,
    ['-c', onTerminal, process.execPath, packagePath('bin/assay'), ...args('understand')],
    options,
  );
  for await (const line of typing) if (line.includes('Type the answer')) typing.stdin.write('Any free one.\n');
  expect(seen.understand[2].request).toContain('Which agent? Answer: The shop.');
  expect(results('understand')[2]).toContain('Any free one.');
  expect(read('bundle/contract.json').open_questions).toEqual([]);
});

test.for([codex, pi])('$cli reads the repository and submits with no tools of its own', async (dialect, { skip }) => {
  if (dialect.missing) skip(dialect.missing);
  const { run, results, read } = await scriptAuthors(
    { understand: [call('search_files', { any_of: ['LOOK_UP_order'] }), { bash: 'echo $((6 * 7))' }, SUBMIT_CONTRACT] },
    shopMachine(),
    dialect,
  );
  const { exitCode, stderr } = await run('understand');
  expect(exitCode, stderr).toBe(0);
  expect(results('understand').slice(0, 2)).toEqual([
    expect.stringContaining('repository/tools.js:'),
    expect.stringContaining('not granted'),
  ]);
  expect(read('bundle/contract.json')).toMatchObject(CONTRACT);
});

test('bad input is refused before anything is spent or made', async () => {
  const { machine, model, run } = await scriptAuthors({});
  writeFiles(machine.root, { 'shop/prompts/system.md': 'Be kind.' });
  const refusals = {
    'already holds system.md': ['auto', '--out', 'shop/prompts'],
    '--out may not be the repository': ['auto', '--out', 'shop'],
    'already holds': ['auto', '--out', 'double'],
    'would replace its own --baseline': ['auto', '--baseline', 'out/results'],
    'no-such-model': ['understand', '--model', 'no-such-model', '--budget-usd', '1'],
  };
  for (const [message, [command, ...flags]] of Object.entries(refusals))
    expect(await run(command, ...flags)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(message) });
  expect(existsSync(join(machine.root, 'out'))).toBe(false);
  expect(await run('build')).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('harness understand') });
  expect(model.seen).toEqual([]);
});

test('in a container that forbids a fresh procfs, the remedies are ones that the harness has', async () => {
  const { machine, run } = await scriptAuthors({});
  const covered = `exec unshare -Urm sh -c 'mount --bind /dev/null /proc/keys && exec "$0" "$@"' '${bubblewrap}' "$@"`;
  writeFiles(machine.root, { 'bin/bwrap': `#!/bin/sh\n${covered}\n` });
  chmodSync(join(machine.root, 'bin/bwrap'), 0o755);
  machine.env.PATH = `${join(machine.root, 'bin')}:${machine.env.PATH}`;
  const { exitCode, stderr } = await run('auto');
  expect([exitCode, stderr]).toEqual([2, expect.stringMatching(/fresh procfs.*systempaths=unconfined.*--no-sandbox/s)]);
  expect(stderr).not.toContain('--patch');
});
