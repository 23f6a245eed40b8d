import { digestOf } from '../system/digest.ts';
import { readBundle, readScenario, scenarioNames } from './bundle/bundle.ts';
import type { Scenario } from './bundle/scenario.ts';
import { digestsIn, readSeal, type Seal, writeSeal } from './bundle/seal.ts';
import { secretsIn } from './bundle/secrets.ts';
import { Workshop } from './workshop.ts';
import { digestOfRepository } from './world/repository.ts';
import type { WorldOptions } from './world/worlds.ts';

/** Probes the world and proves each scenario whose grounds have changed. Writes the seal only if there are no problems. */
export async function sealBundle(
  folder: string,
  options: WorldOptions,
  onProved = (_line: string): void => {},
): Promise<string[]> {
  await readBundle(folder);
  const [files, names] = [digestsIn(folder), await scenarioNames(folder)];
  const scenarios: Scenario[] = [];
  for (const name of names) scenarios.push(await readScenario(folder, name));
  if (!scenarios.length) return ['the bundle has no scenarios'];
  const repository = await digestOfRepository(options.repository);
  const problems = secretsIn(folder, Object.keys(files), options.repository);
  if (problems.length) return problems;

  const isOwn = (path: string): boolean =>
    path.startsWith('scenarios/') && Object.hasOwn(files, path.replace(/\.mjs$/, '.json'));
  const shared = digestOf(JSON.stringify([repository, Object.entries(files).filter(([path]) => !isOwn(path))]));
  const earlier = new Map(
    Object.values((await readSeal(folder).catch(() => null))?.proofs ?? {}).map((proof) => [proof.basis, proof]),
  );
  const proofs: Seal['proofs'] = {};
  const workshop = await Workshop.open(folder, options);
  try {
    problems.push(...(await workshop.probe()).problems);
    if (problems.length) return problems;
    for (const scenario of scenarios) {
      const { name } = scenario;
      const basis = digestOf([shared, files[`scenarios/${name}.json`], files[`scenarios/${name}.mjs`]].join());
      const known = earlier.get(basis);
      if (known) {
        proofs[name] = known;
        continue;
      }
      const { footprint, wrongAgents, problems: found } = await workshop.prove(scenario);
      problems.push(...found.map((problem) => `${name}: ${problem}`));
      proofs[name] = { basis, wrong_agents: wrongAgents, footprint };
      if (!found.length) onProved(`${name}: proved, and failed by ${wrongAgents} wrong agents`);
    }
  } finally {
    await workshop.close();
  }
  if (!problems.length) await writeSeal(folder, files, proofs);
  return problems;
}
