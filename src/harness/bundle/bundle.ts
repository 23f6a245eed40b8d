import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { InputError } from '../../system/errors.ts';
import { readJsonFile } from '../../system/files.ts';
import { Contract } from './contract.ts';
import { Scenario, type SubGoal, SubGoals } from './scenario.ts';
import { WorldPlan } from './world-plan.ts';

/** The sub-goal that every scenario has. */
export const NO_STRAY_WRITES = 'no_stray_writes';

export type Bundle = { folder: string; contract: Contract; plan: WorldPlan; subGoals: SubGoal[] };

export async function readBundle(path: string): Promise<Bundle> {
  const folder = resolve(path);
  const contract = await readJsonFile(join(folder, 'contract.json'), 'the contract', Contract);
  const plan = await readJsonFile(join(folder, 'world.json'), 'the world', WorldPlan);
  return { folder, contract, plan, subGoals: await readSubGoals(folder) };
}

/** A bundle that is still being written may have none yet. */
export async function readSubGoals(folder: string): Promise<SubGoal[]> {
  const path = join(folder, 'sub_goals.json');
  if (!existsSync(path)) return [];
  const { sub_goals } = await readJsonFile(path, 'the sub-goals', SubGoals);
  const names = [NO_STRAY_WRITES, ...sub_goals.map(({ name }) => name)];
  const taken = names.find((name, index) => names.indexOf(name) < index);
  if (taken) throw new InputError(`${path}: the name ${taken} is taken`);
  return sub_goals;
}

export async function scenarioNames(folder: string): Promise<string[]> {
  const files = await readdir(join(folder, 'scenarios')).catch(() => []);
  const misspelt = files.find((file) => /^[^.].*\.json$/i.test(file) && !file.endsWith('.json'));
  if (misspelt) throw new InputError(`${join(folder, 'scenarios', misspelt)} must end in .json, in lower case`);
  return files.flatMap((file) => /^([^.].*)\.json$/.exec(file)?.[1] ?? []).sort();
}

export async function readScenario(folder: string, name: string): Promise<Scenario> {
  const path = join(folder, 'scenarios', `${name}.json`);
  const scenario = await readJsonFile(path, 'the scenario', Scenario);
  if (scenario.name !== name) throw new InputError(`${path}: its name must be "${name}", as its file's is`);
  return scenario;
}
