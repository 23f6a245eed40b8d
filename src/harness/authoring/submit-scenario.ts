import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { Text } from '../bundle/contract.ts';
import { Scenario, SubGoal } from '../bundle/scenario.ts';
import { type BundleFiles, jsonFile, only } from './bundle-files.ts';
import { placeholdersIn } from './placeholders.ts';
import { checkPath, codePath, proveAll, scenarioIn, scenarioNamesIn, scenarioPath, subGoalsIn } from './proofs.ts';
import type { Studio } from './studio.ts';

export const ScenarioSubmission = z.strictObject({
  scenario: Scenario,
  sub_goals: z
    .array(
      SubGoal.extend({ check: Text.optional().describe('The source of checks/<name>.mjs') }).refine(
        ({ check, judged }) => !check !== !judged,
        'must have either "check" or "judged"',
      ),
    )
    .default([])
    .describe('Only those that are new, or are to be changed'),
  code: Text.optional().describe('The source of scenarios/<name>.mjs, which may export setup and ready'),
});
export type ScenarioSubmission = z.infer<typeof ScenarioSubmission>;

/** Returns the problems, or keeps it. It may take the place of one of `replaceable`. */
export function submitScenario(
  studio: Studio,
  submission: ScenarioSubmission,
  replaceable: string[],
): Promise<string[]> {
  return studio.inTurn(async (files) => {
    const { name } = submission.scenario;
    const after = withSubmission(files, submission);
    const earlier = (await studio.recall('scenarios'))?.proofs ?? {};
    const others = scenarioNamesIn(files).filter((other) => other !== name && !earlier[other]?.problems.length);
    const proofs = await proveAll(studio, after, [name, ...others]);
    const state = await studio.trying(after, (workshop) => workshop.state());
    const problems = [
      ...clashesOf(submission, files, replaceable),
      ...rejudged(submission, files, others),
      ...placeholdersIn(JSON.stringify([submission.scenario, submission.code]), JSON.stringify(state)).map(
        (text) => `"${text}" is placeholder data; use what a real user would have`,
      ),
      ...studio.secretsIn(only(after, (path) => after[path] !== files[path])),
      ...(proofs[name]?.problems ?? []),
      ...others.flatMap((other) =>
        (proofs[other]?.problems ?? []).map(
          (problem) => `changing a shared sub-goal would break ${other}; add one under a new name instead: ${problem}`,
        ),
      ),
    ];
    if (problems.length) return problems;
    await studio.publish(files, after);
    await studio.note('scenarios', { proofs: { ...earlier, ...proofs } });
    return [];
  });
}

/** The scenario comes last, so that a crash cannot leave it without its checks. */
function withSubmission(files: BundleFiles, { scenario, sub_goals, code }: ScenarioSubmission): BundleFiles {
  const replaced = [
    scenarioPath(scenario.name),
    codePath(scenario.name),
    ...sub_goals.map(({ name }) => checkPath(name)),
  ];
  const after = only(files, (path) => !replaced.includes(path));
  const goals = new Map(subGoalsIn(files).map((goal) => [goal.name, goal]));
  for (const { check, ...goal } of sub_goals) {
    goals.set(goal.name, goal);
    if (check) after[checkPath(goal.name)] = Buffer.from(`${check}\n`);
  }
  if (sub_goals.length) after['sub_goals.json'] = jsonFile({ format: 1, sub_goals: [...goals.values()] });
  if (code) after[codePath(scenario.name)] = Buffer.from(`${code}\n`);
  return { ...after, [scenarioPath(scenario.name)]: jsonFile(scenario) };
}

function clashesOf(
  { scenario, sub_goals, code }: ScenarioSubmission,
  files: BundleFiles,
  replaceable: string[],
): string[] {
  const unused = sub_goals.filter(({ name }) => !scenario.sub_goals.includes(name));
  const clashes = scenarioNamesIn(files).flatMap((name) => {
    const other = scenarioIn(files, name);
    if (name === scenario.name) {
      // The same again is from a Session that was cut off before it heard the answer.
      const isFree = replaceable.includes(name) || isDeepStrictEqual(other, scenario);
      return isFree ? [] : `another scenario is named ${name}`;
    }
    const isRepeat =
      typeof other !== 'string' &&
      isDeepStrictEqual([other.user, other.setup], [scenario.user, scenario.setup]) &&
      files[codePath(name)]?.toString().trim() === code;
    return isRepeat ? `it has the same user and setup as ${name}` : [];
  });
  return [...clashes, ...unused.map(({ name }) => `the scenario does not use the sub-goal ${name}`)];
}

/** Writers may hit on one name. No proof asks the judge, so none would notice that its question had been replaced. */
function rejudged({ sub_goals }: ScenarioSubmission, files: BundleFiles, others: string[]): string[] {
  const changed = subGoalsIn(files).filter((old) =>
    sub_goals.some(({ name, judged }) => name === old.name && judged !== old.judged),
  );
  return changed.flatMap(({ name }) => {
    const user = others.find((other) => {
      const scenario = scenarioIn(files, other);
      return typeof scenario !== 'string' && scenario.sub_goals.includes(name);
    });
    return user ? `${user} has another sub-goal named ${name}; use that as it is, or give yours a new name` : [];
  });
}
