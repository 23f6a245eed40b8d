// Reads from the files how a stage stands. What has been edited is checked by code before any Agent is called.
import { InputError } from '../../system/errors.ts';
import { Contract } from '../bundle/contract.ts';
import type { StageName, Standing, Suite } from './brief.ts';
import { type BundleFiles, parseFile } from './bundle-files.ts';
import { proveAll, scenarioIn, scenarioNamesIn, suiteBasis } from './proofs.ts';
import { readRefusal, refusalPath, standingRefusal } from './refusal.ts';
import type { Studio } from './studio.ts';

export function standingOf(studio: Studio, stage: StageName, isRedo: boolean): Promise<Standing> {
  return studio.inTurn(async (files) => {
    await readRefusal(studio.out.path);
    if (stage === 'understand' && (!(await isUnderstood(studio, files)) || isRedo))
      return { is: 'wanted', basis: studio.repository.digest };
    if (!files['contract.json'])
      throw new InputError(`${studio.bundle} has no contract.json; run "assay harness understand" first`);
    if (await standingRefusal(studio, files)) return { is: 'refused', reason: refusalPath(studio.out.path) };
    if (stage === 'understand') return { is: 'done' };

    const problems = await problemsOfWorld(studio, files);
    if (stage === 'build')
      return problems.length || isRedo ? { is: 'wanted', basis: studio.worldBasis(files) } : { is: 'done' };
    if (problems.length)
      throw new InputError(`the world is not fit to use; run "assay harness build" first:\n${problems.join('\n')}`);
    return suiteOf(studio, files, isRedo);
  });
}

/** A contract that a person wrote is taken to be of the repository as it is now. */
async function isUnderstood(studio: Studio, files: BundleFiles): Promise<boolean> {
  if (!files['contract.json']) return false;
  parseFile(files, 'contract.json', Contract);
  const checkpoint = await studio.recall('understand');
  if (!checkpoint) await studio.note('understand', { basis: studio.repository.digest });
  return !checkpoint || checkpoint.basis === studio.repository.digest;
}

async function problemsOfWorld(studio: Studio, files: BundleFiles): Promise<string[]> {
  const basis = studio.worldBasis(files);
  const checkpoint = await studio.recall('build');
  if (checkpoint?.basis === basis && !checkpoint.problems.length) return [];
  const problems = files['world.json']
    ? await studio.problemsOf(files, (workshop) => workshop.probe())
    : ['There is no bundle/world.json yet.'];
  await studio.note('build', { basis, problems });
  return problems;
}

async function suiteOf(studio: Studio, files: BundleFiles, isRedo: boolean): Promise<Suite> {
  const names = scenarioNamesIn(files);
  const proofs = await proveAll(studio, files, names);
  await studio.note('scenarios', { proofs });
  const broken = names.filter((name) => proofs[name]?.problems.length);
  const covered = names.flatMap((name) => {
    const scenario = scenarioIn(files, name);
    return typeof scenario === 'string' ? [] : scenario.use_case;
  });
  const review = isRedo ? null : await studio.recall('review');
  return {
    is: 'suite',
    basis: studio.worldBasis(files),
    useCases: parseFile(files, 'contract.json', Contract).use_cases.map((name) => ({
      name,
      proved: covered.filter((useCase) => useCase === name).length,
    })),
    proved: names.length - broken.length,
    broken,
    gaps: review?.basis === suiteBasis(studio, files) ? review.gaps : null,
  };
}
