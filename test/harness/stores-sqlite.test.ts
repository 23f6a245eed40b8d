import {
  copyFileSync,
  existsSync,
  linkSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { changesBetween } from '../../src/harness/stores/changes.ts';
import { buildDatabase } from '../../src/harness/stores/sqlite/build.ts';
import { tempFolder } from '../support/folders.ts';
import { openStore, sqliteAgent } from '../support/stores.ts';

const SHOP = {
  'schema.sql': '\uFEFFCREATE TABLE orders (id INTEGER PRIMARY KEY AUTOINCREMENT, item TEXT NOT NULL);\r\nVACUUM;',
  'rows.json': '{"orders": [{"item": "tea"}]}',
};
const TEA = { orders: { key: ['id'], rows: [{ id: 1, item: 'tea' }] } };
const fault = (code: string) => ({ failure: { owner: 'environment', code } });

describe.each(['delete', 'wal'])('with the journal mode %s', (mode) => {
  test('an open connection sees each reset of rows, sequences and schema', async () => {
    const { stores, address } = await openStore('sqlite', SHOP);
    const agent = sqliteAgent(address);
    await agent(`PRAGMA journal_mode = ${mode}; SELECT * FROM orders`);
    for (const item of ['jam', 'ham', 'yam']) {
      await stores.apply([{ put: 'orders', row: { item } }]);
      await agent("INSERT INTO orders (item) VALUES ('egg'); CREATE TABLE extra (a); ALTER TABLE orders ADD note");
      expect(await agent('SELECT id, item FROM orders WHERE id > 1')).toEqual([
        { id: 2, item },
        { id: 3, item: 'egg' },
      ]);
      expect(Object.keys(await stores.snapshot())).toEqual(['extra', 'orders']);
      await stores.reset();
      expect([await stores.snapshot(), await agent('SELECT * FROM orders')]).toEqual([TEA, TEA.orders.rows]);
    }
  });

  test('tables made at start-up last from a checkpoint until a fresh reset', async () => {
    const { stores, address } = await openStore('sqlite', {}, { path: 'data/shop.db' });
    const agent = sqliteAgent(address);
    await agent(`PRAGMA journal_mode = ${mode}; CREATE TABLE notes (text); INSERT INTO notes VALUES ('a')`);
    await stores.checkpoint();
    await stores.apply([{ drop: 'notes', where: {} }]);
    await stores.reset();
    expect(await agent('SELECT * FROM notes')).toEqual([{ text: 'a' }]);
    await stores.reset({ isFresh: true });
    expect([await stores.snapshot(), await agent('SELECT * FROM sqlite_master')]).toEqual([{}, []]);
  });

  test('an uncommitted write is not seen, and stops a reset until its agent has gone', async () => {
    const { stores, address } = await openStore('sqlite', SHOP);
    const agent = sqliteAgent(address);
    await agent(`PRAGMA journal_mode = ${mode}; UPDATE orders SET item = 'jam'; BEGIN; DELETE FROM orders`);
    expect((await stores.snapshot()).orders.rows).toEqual([{ id: 1, item: 'jam' }]);
    await expect(stores.reset()).rejects.toMatchObject(fault('store_locked'));
    await agent.kill();
    await stores.reset();
    expect(await sqliteAgent(address)('SELECT * FROM orders')).toEqual(TEA.orders.rows);
  });

  test('no file is left open', async () => {
    const { stores, address } = await openStore('sqlite', SHOP);
    await sqliteAgent(address)(`PRAGMA journal_mode = ${mode}; SELECT * FROM orders`);
    const before = readdirSync('/proc/self/fd').length;
    for (let round = 0; round < 30; round++) {
      await stores.apply([{ put: 'orders', row: { item: 'jam' } }]);
      expect(changesBetween(TEA, await stores.snapshot())).toHaveLength(1);
      await stores.reset();
    }
    expect(readdirSync('/proc/self/fd').length).toBeLessThanOrEqual(before);
  });
});

test('a database file is a seed, and one that the agent puts in place of its own is read', async () => {
  const { address: source } = await openStore('sqlite', SHOP);
  const { stores, address } = await openStore('sqlite', {
    'shop.db': readFileSync(source),
    'more.sql': 'DELETE FROM orders',
  });
  expect((await stores.snapshot()).orders.rows).toEqual([]);
  rmSync(address);
  copyFileSync(source, address);
  expect(await stores.snapshot()).toEqual(TEA);
});

test.each([
  ['a link', (other, path) => symlinkSync(other, path)],
  ['a hard link', (other, path) => linkSync(other, path)],
  ['rubbish', (_, path) => writeFileSync(path, 'x'.repeat(5_000))],
  ['nothing', () => {}],
  [
    'a file in a linked folder',
    (other, path) => {
      rmSync(join(path, '..'), { recursive: true });
      symlinkSync(join(other, '..'), join(path, '..'));
    },
  ],
])('%s in place of the file is a fault, and a reset mends it and touches nothing else', async (_, tamper) => {
  const other = (await openStore('sqlite', { 'a.sql': 'CREATE TABLE orders (secret)' })).address;
  const untouched = readFileSync(other);
  const { stores, address } = await openStore('sqlite', SHOP, { path: 'data/db.db' });
  rmSync(address);
  tamper(other, address);
  await expect(stores.snapshot()).rejects.toMatchObject(fault('store_unreadable'));
  await expect(stores.apply([{ put: 'orders', row: {} }])).rejects.toMatchObject(fault('store_unreadable'));
  await stores.reset();
  expect([await stores.snapshot(), readFileSync(other).equals(untouched)]).toEqual([TEA, true]);
});

test.each(['-wal', '-shm', '-journal'])('a link in place of the %s file is not followed', async (suffix) => {
  const other = join(tempFolder({ other: 'kept' }), 'other');
  const { stores, address } = await openStore('sqlite', {
    ...SHOP,
    'mode.sql': suffix === '-journal' ? '' : 'PRAGMA journal_mode = wal',
  });
  symlinkSync(other, address + suffix);
  await expect(stores.apply([{ drop: 'orders', where: {} }])).rejects.toThrow('is a link');
  await stores.reset();
  expect([await stores.snapshot(), readFileSync(other, 'utf8')]).toEqual([TEA, 'kept']);
});

test('a commit that died half-way is not read as the state', async () => {
  const { stores, address } = await openStore('sqlite', SHOP);
  const agent = sqliteAgent(address);
  await agent('PRAGMA cache_size = 1; BEGIN; INSERT INTO orders (item) VALUES (zeroblob(500000))');
  await agent.kill();
  await expect(stores.snapshot()).rejects.toThrow('died in a transaction');
});

test.each([
  "ATTACH '%' AS o",
  "ATTACH '%' || '' AS o",
  "VACUUM INTO '%'",
  "SELECT load_extension('%')",
  "PRAGMA temp_store_directory = '%'",
])('a seed may not say %s', async (sql) => {
  const path = join(tempFolder(), 'other');
  await expect(openStore('sqlite', { 'a.sql': sql.replace('%', path) })).rejects.toThrow('world/a.sql may not use');
  expect(existsSync(path)).toBe(false);
});

test('bad seeds and paths are refused by name', async () => {
  const counting = (to: number) =>
    `CREATE TABLE n AS WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c LIMIT ${to}) SELECT i, zeroblob(${to < 0 ? 9e5 : 0}) FROM c`;
  await expect(openStore('sqlite', { 'a.sql': 'CREATE TABEL a' })).rejects.toThrow(/store "db": world\/a.sql: .*TABEL/);
  await expect(openStore('sqlite', { 'a.sql': 'BEGIN; CREATE TABLE a (b)' })).rejects.toThrow('does not commit');
  await expect(openStore('sqlite', { 'a.sql': counting(100_001) })).rejects.toThrow('100,000 rows');
  await expect(openStore('sqlite', { 'a.sql': counting(-1) })).rejects.toThrow('64 MiB');
  await expect(openStore('sqlite', SHOP, { path: '../shop.db' })).rejects.toThrow('not within the repository');
});

test('a recursive seed loads, and one that never ends is stopped', async () => {
  const rows = (where: string) =>
    `CREATE TABLE n AS WITH c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c ${where}) SELECT i FROM c WHERE i < 3`;
  const { stores } = await openStore('sqlite', { 'a.sql': rows('WHERE i < 9') });
  expect((await stores.snapshot()).n.rows).toEqual([{ i: 1 }, { i: 2 }]);
  await expect(buildDatabase([{ name: 'a.sql', bytes: Buffer.from(rows('')) }], 1)).rejects.toThrow('limit of 1 s');
});

test('full-text tables are collections, and a foreign key that cannot be checked does not stop an edit', async () => {
  const { stores } = await openStore('sqlite', {
    'a.sql': 'CREATE VIRTUAL TABLE pages USING fts5(body); CREATE TABLE a (x); CREATE TABLE b (x REFERENCES a (x))',
  });
  await stores.apply([
    { put: 'pages', row: { body: 'a\0b' } },
    { put: 'b', row: { x: 1 } },
  ]);
  expect(await stores.snapshot()).toEqual({
    a: { key: [], rows: [] },
    b: { key: [], rows: [{ x: 1 }] },
    pages: { key: [], rows: [{ body: 'a\0b' }] },
  });
});
