import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { changesBetween } from '../../src/harness/stores/changes.ts';
import { statementsOf } from '../../src/harness/stores/postgres/script.ts';
import { supplyPostgres } from '../../src/system/setup/postgres.ts';
import { tempFolder } from '../support/folders.ts';
import { openStore, postgresAgent } from '../support/stores.ts';

const programs = dirname((await supplyPostgres(console.error)).path);

const SHOP = {
  'shop.sql': String.raw`
    CREATE EXTENSION citext;
    CREATE TYPE state AS ENUM ('new', 'paid');
    CREATE TABLE customers (id serial PRIMARY KEY, name citext NOT NULL, tags text[]);
    CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, customer int REFERENCES customers,
      state state DEFAULT 'new', twice int GENERATED ALWAYS AS (customer * 2) STORED);
    CREATE SCHEMA audit;
    CREATE TABLE audit.log (day int) PARTITION BY RANGE (day);
    CREATE TABLE audit.log_all PARTITION OF audit.log DEFAULT;
    CREATE FUNCTION note() RETURNS trigger AS $body$ BEGIN INSERT INTO audit.log VALUES (1); RETURN NEW; END $body$ LANGUAGE plpgsql;
    CREATE FUNCTION one() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END;
    CREATE TRIGGER noted AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION note();
    INSERT INTO customers VALUES (1, E'Zoë\'s;\n\\.', '{a,"b c"}'), (2, 'Bo -- x', NULL); -- it's two
    INSERT INTO orders (customer) VALUES (1)`,
};
const STATE = {
  'audit.log': { key: [], rows: [{ day: 1 }] },
  customers: {
    key: ['id'],
    rows: [
      { id: 1, name: "Zoë's;\n\\.", tags: ['a', 'b c'] },
      { id: 2, name: 'Bo -- x', tags: null },
    ],
  },
  orders: { key: ['id'], rows: [{ id: 1, customer: 1, state: 'new', twice: 2 }] },
};

test('a reset restores rows, their order and sequences under open connections, and a changed schema too', async () => {
  const { stores, address } = await openStore('postgres', SHOP);
  const [agent, reader, writer] = [
    await postgresAgent(address),
    await postgresAgent(address),
    await postgresAgent(address),
  ];
  for (const round of [1, 2, 3]) {
    expect(await stores.snapshot()).toEqual(STATE);
    expect(await agent('SELECT id FROM customers')).toEqual([{ id: 1 }, { id: 2 }]);
    await stores.apply([{ put: 'orders', row: { id: 7, customer: 2 } }]);
    expect(await agent('INSERT INTO orders (customer) VALUES (2) RETURNING id')).toEqual([{ id: 8 }]);
    expect(await agent("INSERT INTO customers (name) VALUES ('Cy') RETURNING id")).toEqual([{ id: 3 }]);
    await agent("UPDATE customers SET name = 'Al' WHERE id = 1");
    expect(changesBetween(STATE, await stores.snapshot())).toHaveLength(6);
    if (round === 2) await Promise.all([reader('BEGIN; SELECT * FROM orders'), writer('BEGIN; DELETE FROM orders')]);
    await stores.reset();
  }
  expect(await reader('SELECT id FROM orders')).toEqual([{ id: 1 }]);
  await expect(writer('COMMIT')).rejects.toThrow();

  await reader('COMMIT; DROP TABLE orders; CREATE TABLE extra (a int)');
  expect(Object.keys(await stores.snapshot())).toEqual(['audit.log', 'customers', 'extra']);
  await stores.reset();
  expect(await stores.snapshot()).toEqual(STATE);

  const kept = await postgresAgent(address);
  await kept('CREATE TABLE notes (id serial); INSERT INTO notes DEFAULT VALUES');
  await stores.checkpoint();
  for (const sql of [
    'DELETE FROM notes',
    'DROP TABLE notes, orders',
    'ALTER TABLE customers ADD x int',
    'DELETE FROM orders',
  ]) {
    await kept(sql);
    await stores.reset();
    expect(await stores.snapshot()).toEqual({ ...STATE, notes: { key: [], rows: [{ id: 1 }] } });
    expect(await kept('INSERT INTO notes DEFAULT VALUES RETURNING id')).toEqual([{ id: 2 }]);
  }
  await stores.reset({ isFresh: true });
  expect(await stores.snapshot()).toEqual(STATE);
});

test("a world's role opens only its own database, and has no rights on the machine", async () => {
  const { stores, address, open } = await openStore('postgresql', SHOP);
  const [agent, other] = [await postgresAgent(address), await open()];
  await agent('DELETE FROM orders');
  expect(await other.stores.snapshot()).toEqual(STATE);
  for (const database of [new URL(other.address).pathname, '/assay_template', '/postgres'])
    await expect(postgresAgent(new URL(database, address).href)).rejects.toThrow('pg_hba.conf');
  for (const user of [new URL(other.address).username, 'assay']) {
    const url = Object.assign(new URL(other.address), { username: user, password: new URL(address).password });
    await expect(postgresAgent(url.href)).rejects.toThrow('password authentication failed');
  }
  const path = join(tempFolder(), 'out');
  await expect(agent(`COPY orders TO '${path}'`)).rejects.toMatchObject({ code: '42501' });
  await expect(agent('DROP DATABASE assay_template')).rejects.toMatchObject({ code: '42501' });
  await expect(openStore('postgres', { 'a.sql': `SELECT 1;\n\nCOPY (SELECT 1) TO '${path}'` })).rejects.toThrow(
    'world/a.sql, line 3: ',
  );
  expect([existsSync(path), await agent('SHOW listen_addresses')]).toEqual([false, [{ listen_addresses: '' }]]);

  await agent('INSERT INTO audit.log SELECT generate_series(1, 100001)');
  await expect(stores.snapshot()).rejects.toMatchObject({ failure: { code: 'store_too_large' } });
  await stores.reset();
  expect(await stores.snapshot()).toEqual(STATE);
});

test('dumps load as people save them', async () => {
  const { address } = await openStore('postgres', SHOP);
  const dump = async (...options: string[]) =>
    (await promisify(execFile)(join(programs, 'pg_dump'), [...options, address], { env: {}, encoding: 'buffer' }))
      .stdout;
  const saved = [
    `\uFEFFSET transaction_timeout = 0;\n${await dump('--create')}GRANT ALL ON public.orders TO app;\n`.replaceAll(
      '\n',
      '\r\n',
    ),
    await dump('--clean', '--inserts'),
    await dump('--format=custom'),
  ];
  for (const file of saved)
    expect(
      await (await openStore('postgres', { dump: file, 'more.sql': 'SELECT * FROM orders' })).stores.snapshot(),
    ).toEqual(STATE);
});

test("psql's own commands are not run", () => {
  expect(statementsOf('\\! touch x\n\\i other.sql\nSELECT 1;')).toEqual([{ sql: 'SELECT 1;', line: 3 }]);
});

test('SQLite is translated with its keys, constraints, defaults and rows', async () => {
  const { stores, address, warnings } = await openStore('postgres', {
    'a.sqlite.sql': `
      CREATE TABLE lines (item TEXT NOT NULL, cart INTEGER REFERENCES CARTS ON DELETE CASCADE, n INT DEFAULT 1 CHECK (n > 0),
        PRIMARY KEY (cart, item));
      CREATE TABLE carts (id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, open BOOLEAN DEFAULT 1, note TEXT DEFAULT 'it''s',
        at DATETIME DEFAULT CURRENT_TIMESTAMP, code TEXT DEFAULT (hex(randomblob(4))), odd INTEGER);
      INSERT INTO carts VALUES (5, 'a', 0, NULL, '2024-01-02 03:04:05', 'c', 'word');`,
    'b.json': '{"lines": [{"item": "tea", "cart": 5}]}',
  });
  expect(await stores.snapshot()).toEqual({
    carts: {
      key: ['id'],
      rows: [{ id: 5, email: 'a', open: false, note: null, at: '2024-01-02T03:04:05', code: 'c', odd: 'word' }],
    },
    lines: { key: ['cart', 'item'], rows: [{ item: 'tea', cart: 5, n: 1 }] },
  });
  expect(warnings).toEqual([
    expect.stringContaining('hex(randomblob(4)) of carts.code'),
    expect.stringContaining('CHECK of lines'),
  ]);
  const agent = await postgresAgent(address);
  expect(await agent("INSERT INTO carts (email) VALUES ('b') RETURNING id, open, note, at")).toEqual([
    { id: '6', open: true, note: "it's", at: expect.any(Date) },
  ]);
  await expect(agent("INSERT INTO carts (email) VALUES ('a')")).rejects.toThrow('unique');
  await expect(agent('INSERT INTO carts DEFAULT VALUES')).rejects.toThrow('not-null');
  await expect(agent("INSERT INTO lines VALUES ('jam', 99)")).rejects.toThrow('foreign key');
  expect(await agent('DELETE FROM carts; SELECT * FROM lines')).toEqual([]);
});
