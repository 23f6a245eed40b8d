import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Bus } from '../../src/bus/bus.ts';
import { EmbeddedServer } from '../../src/bus/embedded-server.ts';
import { connectionTo, openBus } from '../support/cluster.ts';
import { tempFolder } from '../support/folders.ts';
import { processesUsing } from '../support/processes.ts';
import { silent } from '../support/programs.ts';

test('it listens on loopback and admits only those who can read its private file', async () => {
  const { folder } = await openBus();
  const connection = connectionTo(folder);
  expect(connection.servers).toMatch(/^nats:\/\/127\.0\.0\.1:/);
  expect(statSync(join(folder, 'server.json')).mode & 0o777).toBe(0o600);
  await expect(Bus.connect({ servers: connection.servers }, [], silent)).rejects.toThrow(/Authorization/);
  expect(processesUsing(folder).map(({ command }) => command.includes(connection.pass))).toEqual([false]);
});

test('users share one server, which outlives the first of them but not the last', async () => {
  const first = await openBus();
  const second = await openBus(first.folder);
  expect(second.server.pid).toBeUndefined();
  await first.bus.store.create('greeting.one', 'hello');
  await first.close();
  expect(await second.bus.store.get('greeting.one')).toBe('hello');
  await second.close();
  expect(processesUsing(first.folder)).toEqual([]);
});

test('a store opens again when its port has been taken', async () => {
  const { bus, folder, close } = await openBus();
  await bus.store.create('greeting.one', 'hello');
  await close();
  const squatter = createServer().listen(Number(new URL(connectionTo(folder).servers).port), '127.0.0.1');
  onTestFinished(() => void squatter.close());
  await once(squatter, 'listening');
  expect(await (await openBus(folder)).bus.store.get('greeting.one')).toBe('hello');
});

test('a server that cannot start is reported in its own words', async () => {
  const program = join(
    tempFolder({ 'nats-server': '#!/bin/sh\necho "no room on the disk" >&2\nexit 1\n' }),
    'nats-server',
  );
  chmodSync(program, 0o755);
  await expect(new EmbeddedServer(tempFolder(), program, silent).open()).rejects.toThrow(
    /does not open: no room on the disk/,
  );
});

test('reading a blob leaves nothing behind on the server', async () => {
  const { bus } = await openBus();
  const sources = [randomBytes(400_000), randomBytes(300_000)];
  const digests = await Promise.all(sources.map((bytes) => bus.store.putBlob(bytes)));
  for (const [index, bytes] of sources.entries())
    expect(bytes.equals(await bus.store.getBlob(digests[index]))).toBe(true);
  const manager = await bus.link.js.jetstreamManager();
  expect((await manager.streams.info('OBJ_assay-blobs')).state.consumer_count).toBe(0);
});

test('blobs and records survive kill -9, and the first writer of a record wins', async () => {
  const { bus, server } = await openBus();
  const bytes = randomBytes(5_000_000);
  const digest = await bus.store.putBlob(bytes);
  expect(
    await Promise.all([bus.store.create('r.b', 1), bus.store.create('r.b', 2), bus.store.create('r.a', 3)]),
  ).toEqual([1, 1, 3]);
  process.kill(server.pid, 'SIGKILL');
  expect(bytes.equals(await bus.store.getBlob(digest))).toBe(true);
  expect(await bus.store.list('r')).toEqual([1, 3]);
  expect(await bus.store.getBlob(await bus.store.putBlob(new Uint8Array()))).toHaveLength(0);
  expect([await bus.store.get('r.c'), await bus.store.getBlob('0'.repeat(32)), await bus.store.list('s')]).toEqual([
    null,
    null,
    [],
  ]);
});
