// Which of a bundle's scenarios are proved as they now stand.
import { InputError } from '../../system/errors.ts';
import { Scenario, type SubGoal, SubGoals } from '../bundle/scenario.ts';
import { type BundleFiles, digestOfFiles, jsonFile, only, parseFile } from './bundle-files.ts';
import type { Finding, Studio } from './studio.ts';

export const scenarioPath = (name: string): string => `scenarios/${name}.json`;
export const codePath = (name: string): string => `scenarios/${name}.mjs`;
export const checkPath = (name: string): string => `checks/${name}.mjs`;

export function scenarioNamesIn(files: BundleFiles): string[] {
  return Object.keys(files)
    .flatMap((path) => /^scenarios\/([^/.][^/]*)\.json$/.exec(path)?.[1] ?? [])
    .sort();
}

export function subGoalsIn(files: BundleFiles): SubGoal[] {
  return files['sub_goals.json'] ? parseFile(files, 'sub_goals.json', SubGoals).sub_goals : [];
}

/** Or why it cannot be read. */
export function scenarioIn(files: BundleFiles, name: string): Scenario | string {
  try {
    const scenario = parseFile(files, scenarioPath(name), Scenario);
    return scenario.name === name ? scenario : `bundle/${scenarioPath(name)} is named ${scenario.name} inside`;
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
}

/** Proves each of `names`, unless its last proof held and nothing that it rests on has changed. */
export async function proveAll(studio: Studio, files: BundleFiles, names: string[]): Promise<Record<string, Finding>> {
  const earlier = (await studio.recall('scenarios'))?.proofs ?? {};
  const [world, subGoals] = [studio.worldBasis(files), subGoalsIn(files)];
  const proofs: Record<string, Finding> = {};
  for (const name of names) {
    const scenario = scenarioIn(files, name);
    if (typeof scenario === 'string') {
      proofs[name] = { basis: '', problems: [scenario] };
      continue;
    }
    const paths = new Set([scenarioPath(name), codePath(name), ...scenario.sub_goals.map(checkPath)]);
    const goals = subGoals.filter((goal) => scenario.sub_goals.includes(goal.name));
    const basis = digestOfFiles({ ...only(files, (path) => paths.has(path)), '': jsonFile([world, goals]) });
    const holds = earlier[name]?.basis === basis && !earlier[name].problems.length;
    proofs[name] = { basis, problems: holds ? [] : await studio.problemsOf(files, (shop) => shop.prove(scenario)) };
  }
  return proofs;
}

/** A review holds for as long as this stays the same. */
export function suiteBasis(studio: Studio, files: BundleFiles): string {
  const suite = only(files, (path) => /^(scenarios|checks)\/|^sub_goals\.json$/.test(path));
  return digestOfFiles({ ...suite, '': Buffer.from(studio.contractBasis(files)) });
}
