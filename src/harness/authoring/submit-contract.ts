import type { Contract } from '../bundle/contract.ts';
import { jsonFile } from './bundle-files.ts';
import { withOpenQuestions } from './questions.ts';
import type { Studio } from './studio.ts';

const MAX_USE_CASES = 100;
const MAX_USE_CASE_LENGTH = 500;

/** What its schema cannot say. */
export function problemsOfContract({ use_cases, tools, refusal_patterns, crash_patterns }: Contract): string[] {
  const faults: [boolean, string][] = [
    [use_cases.length > MAX_USE_CASES, `use_cases: there may be ${MAX_USE_CASES} at most`],
    [new Set(use_cases).size < use_cases.length, 'use_cases: one is given twice'],
    ...use_cases.map(({ length }, index): [boolean, string] => [
      length > MAX_USE_CASE_LENGTH,
      `use_cases.${index}: it may be ${MAX_USE_CASE_LENGTH} characters at most`,
    ]),
    ...tools.map(({ name, parameters }): [boolean, string] => [
      parameters.type !== 'object',
      `the parameters of ${name} must be a JSON Schema with "type": "object"`,
    ]),
    ...[...refusal_patterns, ...crash_patterns].map((pattern): [boolean, string] => [
      ['', '{"ok":true}'].every((result) => new RegExp(pattern).test(result)),
      `the pattern /${pattern}/ matches results that are neither refusals nor crashes`,
    ]),
  ];
  return faults.flatMap(([isWrong, problem]) => (isWrong ? problem : []));
}

/** Returns the problems, or keeps it. */
export function submitContract(studio: Studio, contract: Contract): Promise<string[]> {
  return studio.inTurn(async (files) => {
    const problems = [...problemsOfContract(contract), ...studio.secretsIn({ 'contract.json': jsonFile(contract) })];
    if (problems.length) return problems;
    await studio.publish(files, { ...files, 'contract.json': jsonFile(await withOpenQuestions(studio, contract)) });
    await studio.note('understand', { basis: studio.repository.digest });
    return [];
  });
}
