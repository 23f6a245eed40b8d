// Resets a store of ten tables, each of which has changed, and reads it after a change to one row.
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { changesBetween } from '../src/harness/stores/changes.ts';
import { StoreTemplates } from '../src/harness/stores/stores.ts';
import { makeScratchFolder, spawnGuarded } from '../src/system/guardian.ts';
import { packagePath } from '../src/system/paths.ts';
import { type Figure, milliseconds, timeOf } from './figure.ts';

const RUNS = 30;
const TABLES = Array.from({ length: 10 }, (_, at) => `t${at}`);
const KINDS = [
  { kind: 'sqlite', label: 'SQLite', aim: '20 ms' },
  { kind: 'sqlite', label: 'SQLite held open', aim: '20 ms', isHeld: true },
  { kind: 'postgres', label: 'PostgreSQL', aim: '200 ms' },
];

// In WAL mode a connection keeps its lock, and a reset takes its slower way.
const HOLDER = `
globalThis.database = new (require('@photostructure/sqlite').DatabaseSync)(process.argv[1]);
database.exec('PRAGMA journal_mode = WAL; SELECT * FROM t0');
console.log('open');
setInterval(() => {}, 1e6);`;

export async function worldReset(): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const { kind, label, aim, isHeld = false } of KINDS) {
    for (const rows of [100, 10_000]) {
      const { resets, readings } = await measure(kind, rows / TABLES.length, isHeld);
      const store = `${label}, ${rows.toLocaleString('en')} rows`;
      figures.push({ what: `World reset: ${store}`, measured: milliseconds(resets), aim });
      figures.push({ what: `Finding a change: ${store}`, measured: milliseconds(readings) });
    }
  }
  return figures;
}

async function measure(
  kind: string,
  rowsEach: number,
  isHeld: boolean,
): Promise<{ resets: number[]; readings: number[] }> {
  const bundle = makeScratchFolder();
  const rows = Array.from({ length: rowsEach }, (_, id) => `(${id}, 'customer ${id}', ${id}.25, 'open')`);
  const tables = TABLES.map(
    (name) =>
      `CREATE TABLE ${name} (id integer PRIMARY KEY, name text, total numeric, status text); INSERT INTO ${name} VALUES ${rows};`,
  );
  mkdirSync(join(bundle, 'world'));
  writeFileSync(join(bundle, 'world/seed.sql'), tables.join('\n'));
  const plan = { kind, files: ['world/seed.sql'], ignore: [] };
  const templates = await StoreTemplates.prepare(bundle, { db: plan }, console.error);
  // No agent connects to PostgreSQL, so nothing listens.
  const stores = await templates.open({
    folder: makeScratchFolder(),
    repository: bundle,
    box: { listen: async () => 0 },
  });
  const holder =
    isHeld && spawnGuarded(process.execPath, ['-e', HOLDER, String(stores.addresses.db)], { cwd: packagePath() });
  if (holder) await once(holder.subprocess.stdout, 'data');

  const edits = TABLES.map((change) => ({ change, where: { id: 1 }, set: { status: 'paid' } }));
  const [resets, readings]: [number[], number[]] = [[], []];
  const base = await stores.snapshot();
  const expectChanges = async (count: number): Promise<void> => {
    if (changesBetween(base, await stores.snapshot()).length !== count)
      throw new Error(`${kind} is in the wrong state`);
  };
  for (let run = 0; run < RUNS; run++) {
    await stores.apply(edits.slice(0, 1));
    readings.push(await timeOf(() => expectChanges(1)));
    await stores.apply(edits);
    resets.push(await timeOf(() => stores.reset()));
    await expectChanges(0);
  }
  if (holder) await holder.killTree();
  await stores.close();
  await templates.close();
  return { resets, readings };
}
