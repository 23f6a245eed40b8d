import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { brokenSequences, openBus, spawnNode, storedProgress } from '../support/cluster.ts';
import { at } from '../support/counter.ts';
import { seeded } from '../support/random.ts';

const SEED = 1;
const ACTORS = 24;

test(`no event is lost or applied twice while nodes and the server are killed and frozen (seed ${SEED})`, async () => {
  const { bus, server, folder } = await openBus();
  const nodes = await Promise.all(['n0', 'n1'].map((name) => spawnNode(name, folder)));
  const ids = Array.from({ length: ACTORS }, (_, index) => index);
  for (const id of ids) await Promise.all([bus.post.spawn(at(id), null), bus.post.spawn(at(`echo${id}`), null)]);

  let isOver = false;
  const load = ids.map(async (id) => {
    let count = 0;
    while (!isOver)
      await bus.post.ask(at(id), { type: 'add', forwardTo: `echo${id}` }, { sender: 'load', count: ++count });
    return count;
  });

  const random = seeded(SEED);
  for (let fault = 0; fault < 9; fault++) {
    await sleep(200 + 400 * random());
    const victim = Math.floor(2 * random());
    if (fault % 3 === 0) {
      nodes[victim].child.kill('SIGKILL');
      await sleep(600 * random());
      nodes[victim] = await spawnNode(`n${victim}`, folder);
    } else if (fault % 3 === 1) {
      nodes[victim].child.kill('SIGSTOP');
      // Past its lease, and long enough for the other node to trim mail that it has not read.
      await sleep(2_800);
      nodes[victim].child.kill('SIGCONT');
    } else {
      process.kill(server.pid, 'SIGKILL');
    }
  }
  isOver = true;
  const sent = await Promise.all(load);

  expect(Math.min(...sent)).toBeGreaterThan(10);
  const counts = (prefix: string) =>
    Promise.all(ids.map(async (id) => (await bus.inspect(at(prefix + id))).data.count));
  expect(await counts('')).toEqual(sent);
  await expect.poll(() => counts('echo')).toEqual(sent);
  const events = 2 * sent.reduce((a, b) => a + b) + 2 * ACTORS;
  await expect.poll(() => bus.progressPosition()).toBe(events);
  expect(brokenSequences(await storedProgress(bus, 'run'))).toEqual([]);
  expect(await bus.listSetAside('run')).toEqual([]);
});
