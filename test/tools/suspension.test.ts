// The Agent here is a shell script that counts for as long as it runs.
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { ROUTE } from '../../src/tools/protocol.ts';
import { startJudging } from '../support/judging.ts';
import { openSession } from '../support/session.ts';

const COUNT = 'while :; do echo >> scratch/count; sleep 0.02; done';
const judging = startJudging();

async function counting(script = 'exec sleep 999') {
  // The counter has left the Agent's session, parent and environment.
  const session = await openSession(judging, {
    script: `: > scratch/count; (env -i setsid sh -c '${COUNT}' &); ${script}`,
  });
  const count = () => readFileSync(join(session.draft, 'scratch/count')).length;
  await expect.poll(count).toBeGreaterThan(0);
  async function isCounting() {
    const before = count();
    await sleep(300);
    return count() > before;
  }
  const isRunning = (times: number) => expect.poll(async () => (await session.jobs()).length).toBe(times);
  return { ...session, count, isCounting, isRunning };
}

test('the whole tree is stopped until the last of overlapping requests ends, and that time is not counted', async () => {
  const { call, isCounting, isRunning, sessions } = await counting();
  const first = call('--kind dev -- sleep 2');
  await isRunning(1);
  const second = call('--kind dev -- sleep 2.5');
  await isRunning(2);
  await expect.poll(sessions).toMatchObject([{ state: 'suspended' }]);
  const [{ data }] = await sessions();
  expect(await isCounting()).toBe(false);
  await first;
  expect(await isCounting()).toBe(false);
  await second;
  expect(await isCounting()).toBe(true);
  expect(await sessions()).toMatchObject([{ state: 'active', data: { activeMs: data.activeMs } }]);
});

test('half a request stops nothing, and hanging up releases nothing', async () => {
  const { environment, isCounting, isRunning } = await counting();
  const { ASSAY_RUNTIME_URL, ASSAY_RUNTIME_TOKEN } = environment();
  const call = request(ASSAY_RUNTIME_URL + ROUTE, {
    method: 'POST',
    headers: { authorization: `Bearer ${ASSAY_RUNTIME_TOKEN}` },
  });
  call.on('error', () => {}).write('{"argv": ["--kind", "dev", ');
  await sleep(100);
  expect(await isCounting()).toBe(true);
  call.end('"--", "sleep", "3"]}');
  await isRunning(1);
  call.destroy();
  await sleep(100);
  expect(await isCounting()).toBe(false);
  await expect.poll(isCounting).toBe(true);
});

test('the Agent is running again by the time that its reply is written, however large, and after a refusal', async () => {
  const tool = 'python3 tools/sandbox.py --kind';
  const { draft } = await counting(
    `${tool} nothing; ${tool} dev -- seq 100000 > scratch/r; mv scratch/r scratch/reply; sleep 999`,
  );
  await expect
    .poll(() => JSON.parse(readFileSync(join(draft, 'scratch/reply'), 'utf8')).result.stdout)
    .toContain('99999\n');
});

test('a revoked Agent is killed without running again', async () => {
  const first = '[ -e scratch/again ] && exec sleep 999; touch scratch/again';
  const { draft, jobs, interrupt } = await openSession(judging, {
    script: `${first}; trap 'echo woke >> kernel.py' TERM CONT; python3 tools/sandbox.py --kind dev -- sleep 60 & wait; echo woke >> kernel.py`,
  });
  await expect.poll(jobs).toHaveLength(1);
  await interrupt();
  expect(readFileSync(join(draft, 'kernel.py'), 'utf8')).not.toContain('woke');
});
