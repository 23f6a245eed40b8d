// Every prompt stands alone, because a conversation may have to be replaced by a new one.
import { render } from '../../system/skills.ts';
import { Contract } from '../bundle/contract.ts';
import type { Brief } from './brief.ts';
import { type BundleFiles, parseFile } from './bundle-files.ts';
import { scenarioIn, scenarioNamesIn, subGoalsIn } from './proofs.ts';
import { bodyOf, catalogueFor } from './references.ts';
import type { Studio } from './studio.ts';

const MAX_LISTED = 200;

export type Briefing = { brief: Brief; siblings: string[]; accepted: string[]; purpose: string; lastWords: string };

export async function promptFor(studio: Studio, briefing: Briefing): Promise<string> {
  const { brief, purpose, lastWords } = briefing;
  const answered = (await studio.recall('questions'))?.asked.filter(({ answer }) => answer !== null) ?? [];
  const task = await render(
    `harness/prompts/${brief.role}.md`,
    await studio.inTurn((files) => factsFor(studio, files, briefing)),
  );
  const whole = await render('harness/prompts/frame.md', {
    method: await bodyOf('skills/harness/method.md'),
    skill: await bodyOf(`skills/harness/${brief.role}/SKILL.md`),
    references: listOf((await catalogueFor(brief.role)).map(({ name, description }) => `\`${name}\`: ${description}`)),
    answers: listOf(answered.map(({ question, answer }) => `${question} Answer: ${answer}`)),
    task: task.trim(),
  });
  return purpose === 'begin' ? whole : `${whole}\n${await render(`harness/prompts/${purpose}.md`, { lastWords })}`;
}

async function factsFor(
  studio: Studio,
  files: BundleFiles,
  { brief, siblings, accepted }: Briefing,
): Promise<Record<string, string>> {
  const contract = files['contract.json'] ? JSON.stringify(parseFile(files, 'contract.json', Contract)) : 'None yet.';
  if (brief.role === 'understand') return { contract };
  if (brief.role === 'build') return { contract, problems: listOf((await studio.recall('build'))?.problems ?? []) };
  const suite = {
    contract,
    subGoals: listOf(subGoalsIn(files).map(({ name, what }) => `${name}: ${what}`)),
    scenarios: listOf(
      scenarioNamesIn(files).flatMap((name) => {
        const scenario = scenarioIn(files, name);
        return typeof scenario === 'string' ? [] : `${name} (${scenario.use_case}): ${scenario.tests}`;
      }),
    ),
  };
  if (brief.role !== 'scenarios') return suite;
  const { useCase, angles, broken } = brief.slice;
  const proofs = (await studio.recall('scenarios'))?.proofs ?? {};
  const share = [
    ...angles.map((angle) => `Write one with the use_case ${JSON.stringify(useCase)}, on this angle: ${angle}`),
    ...broken.map((name) => `Mend ${name}, under the same name: ${proofs[name]?.problems.join('; ')}`),
  ];
  return { ...suite, share: listOf(share), siblings: listOf(siblings), accepted: accepted.join(', ') || 'none' };
}

function listOf(items: string[]): string {
  const more = items.length > MAX_LISTED ? [`and ${items.length - MAX_LISTED} more`] : [];
  return [...items.slice(0, MAX_LISTED), ...more].map((item) => `- ${item}`).join('\n') || 'None.';
}
