// The shop's scenarios, repeated with an order of their own each, so that a peer that resets nothing can run them too.
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { readScenario, scenarioNames } from '../../src/harness/bundle/bundle.ts';
import type { Scenario } from '../../src/harness/bundle/scenario.ts';
import { digestsIn, readSeal, type Seal, writeSeal } from '../../src/harness/bundle/seal.ts';
import { runGuarded } from '../../src/system/guardian.ts';
import { packagePath } from '../../src/system/paths.ts';

export const SHOP = packagePath('examples/agents/shop');
export const COPIES = 10;
const EXAMPLE = packagePath('examples/bundles/shop');

/** Fills `folder` with two bundles, small/ and large/, and for the peers with shop.db and conversations.json. */
export async function writeWorkload(folder: string, count: number): Promise<void> {
  const database = new DatabaseSync(join(folder, 'shop.db'));
  database.exec('PRAGMA journal_mode = WAL');
  for (const file of ['schema.sql', 'seed.sql']) database.exec(readFileSync(join(EXAMPLE, 'world', file), 'utf8'));
  const examples = await Promise.all((await scenarioNames(EXAMPLE)).map((name) => readScenario(EXAMPLE, name)));

  const scenarios = Array.from({ length: count }, (_, index): Scenario => {
    const example = examples[index % examples.length] as Scenario;
    const id = String(example.expected.order_id);
    const order = database.prepare('SELECT * FROM orders WHERE id = ?').get(id);
    const setup = [{ put: 'orders', row: order }, ...example.setup];
    const renamed = { ...example, name: `${example.name}-${index}`, setup };
    return JSON.parse(JSON.stringify(renamed).replaceAll(id, `A-${10_000 + index}`));
  });
  for (const edit of scenarios.flatMap(({ setup }) => setup)) {
    if (!('put' in edit)) throw new Error("the peers' database is filled only from `put`");
    const columns = Object.keys(edit.row);
    database
      .prepare(`INSERT INTO ${edit.put} (${columns}) VALUES (${columns.map((name) => `:${name}`)})`)
      .run(edit.row);
  }
  database.close();
  writeFileSync(join(folder, 'conversations.json'), JSON.stringify(scenarios.map(conversationOf)));

  const [small, large] = [join(folder, 'small'), join(folder, 'large')];
  writeBundle(small, scenarios);
  await runGuarded(process.execPath, [packagePath('bin/assay'), 'harness', 'seal', '--bundle', small, '--path', SHOP]);
  await writeCopies(large, scenarios, await readSeal(small));
}

/** A peer sees only the agent's words, so it checks those. */
function conversationOf({ name, user, expected, solution_reply }: Scenario): object {
  const reply = expected.explanation ?? solution_reply.replace(/[$.]/g, '\\$&');
  return { name, lines: 'script' in user ? user.script : [], reply };
}

function writeBundle(folder: string, scenarios: Scenario[]): void {
  mkdirSync(join(folder, 'scenarios'), { recursive: true });
  for (const part of ['contract.json', 'world.json', 'sub_goals.json', 'world', 'checks'])
    cpSync(join(EXAMPLE, part), join(folder, part), { recursive: true });
  for (const scenario of scenarios)
    writeFileSync(join(folder, 'scenarios', `${scenario.name}.json`), JSON.stringify(scenario));
}

/** Copies differ only in name, so each takes the proof of its original. */
async function writeCopies(folder: string, scenarios: Scenario[], { proofs }: Seal): Promise<void> {
  const namesFor = (name: string): string[] => Array.from({ length: COPIES }, (_, copy) => `${name}-${copy}`);
  writeBundle(
    folder,
    scenarios.flatMap((scenario) => namesFor(scenario.name).map((name) => ({ ...scenario, name }))),
  );
  const copied = Object.entries(proofs).flatMap(([original, proof]) => namesFor(original).map((name) => [name, proof]));
  await writeSeal(folder, digestsIn(folder), Object.fromEntries(copied));
}
