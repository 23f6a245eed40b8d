import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { WorkItems } from '../../src/bus/work-items.ts';
import { addNode, openBus, spawnNode } from '../support/cluster.ts';
import { at } from '../support/counter.ts';

async function owner() {
  const opened = await openBus();
  await opened.bus.post.spawn(at('a'), null);
  const ask = (type: string, attempt: number) => opened.bus.post.ask(at('a'), { type, attempt });
  const heard = async () => (await opened.bus.inspect(at('a'))).data.heard;
  return { ...opened, ask, heard };
}

test('items run in order, within their slots, once each however often they are queued', async () => {
  const { bus, ask, heard } = await owner();
  const log: string[] = [];
  async function run(attempt: number) {
    log.push(`start ${attempt}`);
    await sleep(50);
    log.push(`end ${attempt}`);
    if (attempt === 2) throw new Error('jammed');
    return 'swept';
  }
  await addNode(bus, { handlers: { chores: { slots: 1, run } } });
  for (const attempt of [1, 2, 1]) await ask('work', attempt);
  await expect.poll(heard).toEqual([
    { type: 'work.done', attempt: 1, result: 'swept' },
    { type: 'work.failed', attempt: 2, reason: 'jammed' },
  ]);
  await ask('work', 1);
  await sleep(150);
  expect(log).toEqual(['start 1', 'end 1', 'start 2', 'end 2']);
});

test('withdrawing an item stops it, and its result is never delivered', async () => {
  const { bus, ask, heard } = await owner();
  const log: string[] = [];
  async function run(attempt: number, { signal }) {
    log.push('started');
    if (attempt === 1) await once(signal, 'abort');
  }
  await addNode(bus, { handlers: { chores: { slots: 1, run } } });
  await ask('work', 1);
  await expect.poll(() => log).toEqual(['started']);
  await ask('work', 2);
  await ask('withdraw', 1);
  await expect.poll(heard).toMatchObject([{ type: 'work.done', attempt: 2 }]);
});

test('work goes on through a restart of the server and a move of its actor', async () => {
  const { bus, server, folder, ask, heard } = await owner();
  let finish = null;
  let runs = 0;
  const run = () => {
    runs++;
    return new Promise((resolve) => {
      finish = resolve;
    });
  };
  const leases = { heartbeatMs: 50, actorMs: 400, workMs: 20_000 };
  await addNode(bus, { leases, handlers: { chores: { slots: 1, run } } });
  await ask('work', 1);
  await expect.poll(() => runs).toBe(1);
  for (const name of ['b', 'c', 'd']) await addNode((await openBus(folder)).bus, { name, leases });
  process.kill(server.pid, 'SIGKILL');
  finish('swept');
  await expect.poll(heard).toEqual([{ type: 'work.done', attempt: 1, result: 'swept' }]);
  expect(runs).toBe(1);
});

test('the death of a node becomes an event for the owner of its work', async () => {
  const { bus, folder, ask, heard } = await owner();
  const doomed = await spawnNode('doomed', folder);
  await addNode(bus);
  await ask('work', 1);
  await expect.poll(() => doomed.said).toContain('working');
  doomed.child.kill('SIGKILL');
  await expect.poll(heard).toEqual([{ type: 'work.lost', attempt: 1 }]);
});

test("a node that takes a dead node's name does not wait for its lease", async () => {
  const { bus, folder, ask, heard } = await owner();
  const doomed = await spawnNode('same', folder);
  await ask('work', 1);
  await expect.poll(() => doomed.said).toContain('working');
  doomed.child.kill('SIGKILL');
  await addNode(bus, { name: 'same', leases: { heartbeatMs: 50, actorMs: 1e9, workMs: 1e9 } });
  await expect.poll(heard).toEqual([{ type: 'work.lost', attempt: 1 }]);
});

test('after a restart, the loss of work is heard before a timer that fell due meanwhile', async () => {
  const { bus, folder, ask } = await owner();
  // A long history, so that a node which merely raced through it would come to the lost item late.
  const history = Array.from({ length: 2_000 }, (_, attempt) => ({ queue: 'past', owner: at('a'), attempt }));
  await Promise.all(history.map((ticket) => new WorkItems(bus.link).withdraw(ticket)));
  const doomed = await spawnNode('same', folder);
  await ask('work', 1);
  await expect.poll(() => doomed.said).toContain('working');
  await bus.post.ask(at('a'), { type: 'sleep', ms: 1_000 });
  doomed.child.kill('SIGKILL');
  await sleep(1_100);
  await addNode(bus, { name: 'same' });
  const { data } = await bus.until(at('a'), ({ data }) => data.heard.length > 0);
  expect(data).toMatchObject({ heard: [{ type: 'work.lost' }], wakings: 0 });
});

test('a node frozen past its lease stops its work when it wakes, and its result is refused', async () => {
  const { bus, folder, ask, heard } = await owner();
  const frozen = await spawnNode('frozen', folder);
  await addNode(bus);
  await ask('work', 1);
  await expect.poll(() => frozen.said).toContain('working');
  frozen.child.kill('SIGSTOP');
  await expect.poll(heard).toHaveLength(1);
  frozen.child.kill('SIGCONT');
  await expect.poll(() => frozen.said).toContain('aborted');
  await sleep(300);
  expect(await heard()).toEqual([{ type: 'work.lost', attempt: 1 }]);
});
