import { readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { changesBetween, strayEdits } from '../../src/harness/stores/changes.ts';
import { StoreTemplates } from '../../src/harness/stores/stores.ts';
import { canonical } from '../../src/harness/stores/values.ts';
import { tempFolder } from '../support/folders.ts';
import { openStore, prepareStores } from '../support/stores.ts';

const ODD = 'it"s; --';
const SEED = {
  [ODD]: [
    { id: 1, n: 0, 'a b': '' },
    { id: 2, n: 1, 'a b': null },
  ],
  bag: [{ n: 0 }, { n: 0 }],
};
const VALUES = {
  id: '9007199254740993',
  small: -9007199254740991,
  price: 12.5,
  sum: 0.30000000000000004,
  text: "'); DROP TABLE t; -- é😀 1e999",
  digits: '007',
  bytes: { $base64: 'AP8=' },
  none: { $base64: '' },
  flag: true,
  day: '2024-02-29',
  at: '2024-02-29T01:02:03.456789',
  json: { list: [1, null, 'x'] },
};
const schema = (blob: string) => `
  CREATE TABLE "it""s; --" (id integer PRIMARY KEY, n integer, "a b" text); CREATE TABLE bag (n integer);
  CREATE TABLE t (id bigint PRIMARY KEY, small bigint, price numeric, sum double precision, text text, digits text, bytes ${blob},
    none ${blob}, flag boolean, day date, at timestamp, json json);`;
const rows = JSON.stringify({ ...SEED, t: [] });
const FILES = {
  sqlite: { 'a.sql': schema('blob'), 'b.json': rows },
  postgres: { 'a.sql': schema('bytea'), 'b.json': rows },
  in_process: { 'b.json': rows },
};

const n = fc.integer({ min: 0, max: 2 });
const text = fc.constantFrom(null, '', "'", '"; --', '$1', '1');
const id = fc.integer({ min: 1, max: 4 });
const anyEdit = fc.oneof(
  fc.record({ put: fc.constant(ODD), row: fc.record({ id, n, 'a b': text }) }),
  fc.record({
    change: fc.constant(ODD),
    where: fc.oneof(fc.record({ id }), fc.record({ 'a b': text })),
    set: fc.record({ n, 'a b': text }),
  }),
  fc.record({ drop: fc.constant(ODD), where: fc.record({ id: fc.integer({ min: 2, max: 4 }) }) }),
  fc.record({ put: fc.constant('bag'), row: fc.record({ n }) }),
  fc.record({ change: fc.constant('bag'), where: fc.record({ n }), set: fc.record({ n }) }),
  fc.record({ drop: fc.constant('bag'), where: fc.record({ n }) }),
);

/** Null if the edit must be refused. */
function modelAfter(model, edit) {
  const name = edit.put ?? edit.change ?? edit.drop;
  if (edit.put)
    return model[name].some((row) => row.id && row.id === edit.row.id)
      ? null
      : { ...model, [name]: [...model[name], edit.row] };
  const isHit = (row) => Object.entries(edit.where).every(([column, value]) => row[column] === value);
  if (!model[name].some(isHit)) return null;
  return {
    ...model,
    [name]: model[name].flatMap((row) => (isHit(row) ? (edit.drop ? [] : { ...row, ...edit.set }) : row)),
  };
}

const sorted = (list: unknown[]) => list.map(canonical).sort();

describe.each(Object.entries(FILES))('a store of the kind %s', (kind, files) => {
  test('resets, edits and differs as a simple model does', async () => {
    const { stores } = await openStore(kind, files);
    const property = fc.asyncProperty(
      fc.array(fc.array(anyEdit, { minLength: 1, maxLength: 2 }), { maxLength: 8 }),
      async (batches) => {
        await stores.reset();
        const before = await stores.snapshot();
        let model = SEED;
        for (const edits of batches) {
          const next = edits.reduce((state, edit) => state && modelAfter(state, edit), model);
          const owner = await stores.apply(edits).catch((error) => error.failure.owner);
          expect(owner).toBe(next ? undefined : 'scenario');
          model = next ?? model;
        }
        const after = await stores.snapshot();
        for (const name of Object.keys(SEED)) {
          expect([sorted(before[name].rows), sorted(after[name].rows)]).toEqual([
            sorted(SEED[name]),
            sorted(model[name]),
          ]);
          const changes = changesBetween(before, after).filter(({ collection }) => collection === name);
          const [gone, come] = ['before', 'after'].map((side) => changes.flatMap((change) => change[side] ?? []));
          expect(sorted([...SEED[name], ...come])).toEqual(sorted([...model[name], ...gone]));
          expect(sorted(gone).filter((row) => sorted(come).includes(row))).toEqual([]);
          if (name === ODD) expect(new Set(changes.map(({ key }) => key)).size).toBe(changes.length);
        }
      },
    );
    await fc.assert(property, { seed: 5, numRuns: 60 });

    await stores.reset();
    const state = await stores.snapshot();
    const strays = strayEdits(state, [{ collection: ODD, key: '[2]', before: {}, after: {} }], []);
    expect(strays).toHaveLength(5);
    for (const edit of strays) {
      await stores.reset();
      await stores.apply([edit]);
      expect(changesBetween(state, await stores.snapshot())).toEqual([expect.not.objectContaining({ key: '[2]' })]);
    }
  });

  test('gives back each value, finds a row by any of them, and says what is wrong with an edit', async () => {
    const { stores } = await openStore(kind, files, { ignore: ['bag'] });
    await stores.apply([
      { put: 't', row: VALUES },
      { change: 't', where: VALUES, set: VALUES },
    ]);
    const state = await stores.snapshot();
    expect([state.t.rows, Object.keys(state).sort()]).toEqual([[VALUES], [ODD, 't']]);
    await expect(stores.apply([{ drop: 'T', where: {} }])).rejects.toThrow(/no collection "T" \(there are: .*bag/);
    await expect(stores.apply([{ drop: 'bag', where: { n: 5 } }])).rejects.toThrow('no row of "bag" matches');
    await expect(stores.apply([{ drop: 'bag', where: { m: 5 } }])).rejects.toThrow(/no column "m"|no row/);
  });
});

test('JSON state keeps its shape and its numbers through an edit, and a file that is not whole is a fault', async () => {
  const { stores, address, place } = await openStore(
    'memory',
    {
      'a.json': '{"users": {"u1": {"cash": 1.0}}, "ids": [12345678901234567890], "next": 1}',
      'b.json': '{"users": {"u2": 0.10}}',
    },
    { path: 'data/state.json' },
  );
  expect([address, await stores.snapshot()]).toEqual([
    join(place.repository, 'data/state.json'),
    {
      users: {
        key: ['_key'],
        rows: [
          { _key: 'u1', cash: 1 },
          { _key: 'u2', _value: 0.1 },
        ],
      },
      ids: { key: [], rows: [{ _value: '12345678901234567890' }] },
      next: { key: [], rows: [{ _value: 1 }] },
    },
  ]);
  await stores.apply([
    { change: 'users', where: { cash: 1 }, set: { vip: true } },
    { put: 'users', row: { _key: '__proto__', cash: 2 } },
    { change: 'next', where: {}, set: { _value: 2 } },
  ]);
  expect(readFileSync(address, 'utf8')).toBe(
    '{"users":{"u1":{"cash":1.0,"vip":true},"u2":0.10,"__proto__":{"cash":2}},"ids":[12345678901234567890],"next":2}',
  );
  await expect(stores.apply([{ put: 'users', row: { cash: 2 } }])).rejects.toThrow('"_key"');
  writeFileSync(address, '{"users": ');
  await expect(stores.snapshot()).rejects.toThrow('not valid JSON');

  const other = join(tempFolder({ other: '{"secret": []}' }), 'other');
  rmSync(address);
  symlinkSync(other, address);
  await expect(stores.snapshot()).rejects.toMatchObject({ failure: { code: 'store_unreadable' } });
  await stores.reset();
  expect([(await stores.snapshot()).next.rows, readFileSync(other, 'utf8')]).toEqual([
    [{ _value: 1 }],
    '{"secret": []}',
  ]);
});

test('a kind that is not registered is announced, and has no collections among the others', async () => {
  const { templates, warnings, open } = await prepareStores(
    { db: { kind: 'mysql' }, mail: { kind: 'json', files: ['world/a.json'] } },
    { 'world/a.json': '{"sent": []}' },
  );
  expect([templates.unobserved, warnings]).toEqual([
    ['db'],
    [expect.stringMatching(/"mysql" is not.*assumes.*sqlite, postgres, in_process/)],
  ]);
  const { stores } = await open();
  await stores.apply([{ put: 'mail.sent', row: { to: 'a' } }]);
  expect(await stores.snapshot()).toEqual({ 'mail.sent': { key: [], rows: [{ to: 'a' }] } });
  await expect(stores.apply([{ put: 'db.orders', row: {} }])).rejects.toThrow('cannot be edited');
  await expect(stores.apply([{ put: 'sent', row: {} }])).rejects.toThrow("begin it with a store's name");
});

test('a seed that is a link out of world/ is refused', async () => {
  const bundle = tempFolder({ 'world/keep': '', 'other.json': '{}' });
  symlinkSync('../other.json', join(bundle, 'world/a.json'));
  const plans = { db: { kind: 'json', files: ['world/a.json'], ignore: [] } };
  await expect(StoreTemplates.prepare(bundle, plans, () => {})).rejects.toThrow('leads outside world/');
});
