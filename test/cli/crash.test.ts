import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { ACTORS } from '../../src/actors/definitions.ts';
import { Link } from '../../src/bus/link.ts';
import type { Progress } from '../../src/bus/subjects.ts';
import { Records } from '../../src/kernel/records.ts';
import { brokenSequences, connectionTo, openBus, storedProgress } from '../support/cluster.ts';
import { TUNABLE } from '../support/problems.ts';
import { silent } from '../support/programs.ts';
import { seeded } from '../support/random.ts';
import { Sandbox, TUNER } from '../support/sandbox.ts';

const SEED = process.env.CRASH_SEED ?? '1';
const KILLS = Number(process.env.CRASH_KILLS ?? 20);
const COMMAND = [...TUNER, '--max-iters', '2', '--json'];

/** An outside subscriber. Progress is sent only once it is stored, so all that it hears has been acknowledged. */
function witness(folder: string) {
  const heard: Progress[] = [];
  let link = null;
  const joining = setInterval(async () => {
    if (link) return;
    link = 'joining';
    link = await Promise.resolve()
      .then(() => Link.open({ ...connectionTo(folder), reconnect: false }, silent))
      .catch(() => null);
    link?.nats.subscribe('assay.progress.>', { callback: (_, message) => heard.push(message.json()) });
    link?.nats.closed().then(() => {
      link = null;
    });
  }, 10);
  onTestFinished(() => clearInterval(joining));
  return heard;
}

/** Runs one campaign to its end, killing it at most `allowed` times. Returns what was killed. */
async function survive(random: () => number, allowed: number) {
  const sandbox = new Sandbox();
  const store = join(sandbox.campaign, '.assay');
  const heard = witness(store);
  const kills: string[] = [];
  let command = sandbox.assay(...COMMAND);
  const isRunning = () => command.exitCode === null;

  while (kills.length < allowed) {
    // Counting transitions aims at the short steps between measurements, which a random time would nearly always miss.
    const [target, delayMs, victim] = [
      heard.length + Math.floor(20 * random()),
      4_000 ** random(),
      random() < 0.5 ? 'command' : 'server',
    ];
    const server = () => sandbox.processes().find(({ command }) => command.includes('nats-server --config'));
    while (isRunning() && (heard.length < target || (victim === 'server' && !server()))) await sleep(1);
    await sleep(delayMs - 1);
    const pid = victim === 'server' ? server()?.pid : command.pid;
    if (!isRunning()) break;
    if (!pid) continue;
    process.kill(pid, 'SIGKILL');
    kills.push(victim);
    if (victim === 'server') continue;
    await command;
    // Half the time the next command starts at once, while the guardian is still at work.
    if (random() < 0.5) await expect.poll(() => sandbox.processes(), { timeout: 5_000 }).toEqual([]);
    command = sandbox.assay(...COMMAND);
  }

  const { exitCode, stdout, stderr } = await command;
  expect(exitCode, stderr).toBe(0);
  const result = JSON.parse(stdout);
  expect(result).toMatchObject({ status: 'completed', episodes: 2, promotions: 2 });
  expect(sandbox.processes()).toEqual([]);
  expect([sandbox.versions(), sandbox.git('status', '--porcelain')]).toEqual([['v0', 'v1', 'v2'], '']);
  expect(readFileSync(result.kernel_path, 'utf8')).toBe(TUNABLE.replace('DELAY = 700', 'DELAY = 300'));

  const { bus, close } = await openBus(store, ACTORS);
  const stored = await storedProgress(bus, result.run);
  expect(heard.length).toBeGreaterThan(10);
  expect(stored).toEqual(expect.arrayContaining(heard));
  expect([brokenSequences(stored), await bus.listSetAside(result.run)]).toEqual([[], []]);
  const records = new Records(bus.store, result.run);
  for (const { id } of stored.filter(({ kind, state }) => kind === 'job' && state === 'done')) {
    const { envelope } = await records.require(id);
    expect(await records.listFor(envelope.kernel_id)).toContainEqual(
      expect.objectContaining({ gateway_record_id: id }),
    );
    expect(await records.readKernel(envelope.kernel_id)).not.toHaveLength(0);
  }
  await close();
  return kills;
}

test(`campaigns survive kill -9 of the command or the server at ${KILLS} random moments (seed ${SEED})`, {
  timeout: KILLS * 40_000,
}, async () => {
  const random = seeded(SEED);
  const kills: string[] = [];
  while (kills.length < KILLS) kills.push(...(await survive(random, KILLS - kills.length)));
  expect(new Set(kills)).toEqual(new Set(['command', 'server']));
});
