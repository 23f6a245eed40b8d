import { expect, test } from 'vitest';
import { Table } from '../../src/bus/table.ts';
import { openBus } from '../support/cluster.ts';

const KEYS = Array.from({ length: 60 }, (_, index) => `k${index}`);

test('writes that share a sync each get their own revision', async () => {
  const table = new Table((await openBus()).bus.link, 'records');
  const revisions = await Promise.all(KEYS.map((key) => table.swap(key, key, 0)));
  expect(await table.scan('*')).toEqual(KEYS.map((key, index) => ({ key, value: key, revision: revisions[index] })));
});

test('a lost compare-and-set among them fails alone', async () => {
  const table = new Table((await openBus()).bus.link, 'records');
  await table.put('k30', 'first');
  const revisions = await Promise.all([...KEYS, 'k40'].map((key, index) => table.swap(key, index, 0)));
  expect(revisions.flatMap((revision, index) => (revision ? [] : index))).toEqual([30, 60]);
  expect([(await table.get('k30')).value, (await table.get('k40')).value]).toEqual(['first', 40]);
});
