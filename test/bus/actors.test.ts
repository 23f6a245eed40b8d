import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { keyOf } from '../../src/bus/address.ts';
import { addNode, brokenSequences, openBus, storedProgress } from '../support/cluster.ts';
import { at, counter } from '../support/counter.ts';

async function hosting() {
  const opened = await openBus();
  const node = await addNode(opened.bus);
  await opened.bus.post.spawn(at('a'), null);
  return { ...opened, node, ask: (event: object, stamp?: object) => opened.bus.post.ask(at('a'), event, stamp) };
}

test('an event is applied, stored and announced as JSON on the public subject', async () => {
  const { bus, ask } = await hosting();
  await ask({ type: 'add' });
  const heard = bus.link.nats.subscribe('assay.progress.run.counter.a', { max: 1 });
  expect(await ask({ type: 'add' })).toMatchObject({ state: 'awake', done: false, data: { count: 2 } });
  for await (const message of heard) {
    expect(message.json()).toEqual({
      ...at('a'),
      seq: 3,
      at: expect.any(Number),
      event: 'add',
      state: 'awake',
      data: expect.any(Object),
    });
  }
});

test('a repeated letter, a second spawn, and mail to a finished actor change nothing', async () => {
  const { bus, ask } = await hosting();
  await ask({ type: 'add' }, { sender: 's', count: 1 });
  await ask({ type: 'add' }, { sender: 's', count: 1 });
  await bus.post.spawn(at('a'), null);
  await ask({ type: 'finish' });
  expect(await ask({ type: 'add' })).toMatchObject({ done: true, data: { count: 1 } });
  expect((await storedProgress(bus, 'run')).map(({ event }) => event)).toEqual(['spawned', 'add', 'finish']);
});

test('mail that does not parse, or makes the machine throw, is set aside and reported, and the actor goes on', async () => {
  const { bus, ask } = await hosting();
  await bus.link.js.publish(`assay.mail.${keyOf(at('a'))}`, Uint8Array.of(0xc1, 0xff));
  for (const type of ['unheard_of', 'sleep', 'explode', 'bloat']) await ask({ type });
  await ask({ type: 'add', forwardTo: 'not a token' });
  expect(await bus.post.ask(at('nobody'), { type: 'add' })).toBeNull();
  expect(await bus.post.ask({ ...at('a'), kind: 'alien' }, { type: 'add' })).toBeNull();

  expect(await ask({ type: 'add' })).toMatchObject({ data: { count: 1, heard: [] } });
  const causes = [
    'cannot be parsed',
    'unheard_of',
    'ms',
    'JSON',
    '512 KiB',
    'letters, digits',
    'no such actor',
    'alien',
  ];
  expect((await bus.listSetAside('run')).map(({ problem }) => problem)).toEqual(
    causes.map((cause) => expect.stringContaining(cause)),
  );
  const progress = await storedProgress(bus, 'run');
  expect(progress.filter(({ event, problem }) => event === 'mail.set_aside' && problem)).toHaveLength(6);
  expect(brokenSequences(progress)).toEqual([]);
});

test('a timer outlives its node and its server, and fires once', async () => {
  const { node, close, folder, ask } = await hosting();
  await ask({ type: 'sleep', ms: 1_000 });
  await node.close();
  await close();

  const { bus } = await openBus(folder);
  await sleep(1_100);
  expect(await bus.inspect(at('a'))).toMatchObject({ state: 'asleep' });
  await addNode(bus);
  await bus.until(at('a'), ({ state }) => state === 'awake');
  await sleep(200);
  expect((await bus.inspect(at('a'))).data.wakings).toBe(1);
});

test('handled mail is removed, and a timer is then found from the record alone', async () => {
  const { bus, node, ask } = await hosting();
  await ask({ type: 'sleep', ms: 4_500 });
  const manager = await bus.link.js.jetstreamManager();
  const waiting = () => manager.streams.getMessage('ASSAY_MAIL', { last_by_subj: `assay.mail.${keyOf(at('a'))}` });
  await expect.poll(waiting).toBeNull();
  await node.close();
  expect(await bus.inspect(at('a'))).toMatchObject({ state: 'asleep' });
  await addNode(bus);
  await expect.poll(() => bus.inspect(at('a'))).toMatchObject({ state: 'awake', data: { wakings: 1 } });
});

test('leaving a state cancels its timer', async () => {
  const { ask } = await hosting();
  await ask({ type: 'sleep', ms: 500 });
  await ask({ type: 'rouse' });
  await ask({ type: 'sleep', ms: 60_000 });
  await sleep(700);
  expect(await ask({ type: 'add' })).toMatchObject({ state: 'asleep', data: { wakings: 0 } });
});

test('a record of another version is left alone, with its mail, for a node that can read it', async () => {
  const { bus, node, folder, ask } = await hosting();
  await ask({ type: 'add' });
  await node.close();
  const other = await openBus(folder, [{ ...counter, version: 2 }]);
  const newer = await addNode(other.bus);
  const asked = ask({ type: 'add' });
  await sleep(300);
  expect((await bus.inspect(at('a'))).data.count).toBe(1);
  await newer.close();
  await addNode(bus);
  expect((await asked).data.count).toBe(2);
});

test('control subjects take JSON, and say what is wrong with a request', async () => {
  const { bus, node, ask } = await hosting();
  await ask({ type: 'add' });
  const send = async (id: string, body: string) =>
    (await bus.link.nats.request(`assay.control.ops.run.counter.${id}`, body)).json();
  expect(await send('a', '{"command":"status"}')).toMatchObject({ ok: true, state: 'awake', data: { count: 1 } });
  expect(await send('a', '{"command":"pause"}')).toMatchObject({ ok: true, state: 'paused' });
  expect(await send('a', '{"command":"cancel"}')).toEqual({ ok: false, error: 'a counter does not take "cancel"' });
  expect(await send('b', '{"command":"status"}')).toEqual({ ok: false, error: 'run run has no counter called b' });
  expect(await send('a', 'pause')).toMatchObject({ ok: false, error: expect.stringContaining('not valid JSON') });
  await node.close();
  expect(await bus.control('ops', at('a'), 'status')).toBeNull();
});
