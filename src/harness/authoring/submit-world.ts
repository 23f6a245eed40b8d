import type { Secrets } from '../../system/secrets.ts';
import { Contract } from '../bundle/contract.ts';
import { type BundleFiles, isOfWorld, jsonFile, only, parseFile } from './bundle-files.ts';
import { withOpenQuestions } from './questions.ts';
import { unreachableIn } from './refusal.ts';
import type { Studio } from './studio.ts';
import { problemsOfContract } from './submit-contract.ts';

export type WorldSubmission = { draft: BundleFiles; amendment?: string | undefined; secrets: Secrets };

/** Returns the problems, or puts the draft in the place of the bundle's contract and world. */
export function submitWorld(studio: Studio, { draft, amendment, secrets }: WorldSubmission): Promise<string[]> {
  return studio.inTurn(async (files) => {
    const contract = parseFile(draft, 'contract.json', Contract);
    const isAmended = studio.contractBasis(draft) !== studio.contractBasis(files);
    const problems = [
      ...Object.entries(draft).flatMap(([path, bytes]) =>
        secrets.areIn(bytes) ? `bundle/${path} holds a credential` : [],
      ),
      ...(isAmended ? problemsOfContract(contract) : []),
      ...(isAmended && !amendment ? ['bundle/contract.json has been changed; say why in "amendment"'] : []),
      ...unreachableIn(contract).map(({ tool }) => `${tool} is unreachable; if that cannot be helped, call refuse`),
      ...(await studio.problemsOf(draft, (workshop) => workshop.probe())),
      ...studio.secretsIn(draft),
    ];
    if (problems.length) return problems;

    const before = only(files, isOfWorld);
    const after = { ...draft, 'contract.json': before['contract.json'] as Buffer };
    if (isAmended && amendment) {
      const amendments = [...new Set([...parseFile(files, 'contract.json', Contract).amendments, amendment])];
      after['contract.json'] = jsonFile(await withOpenQuestions(studio, { ...contract, amendments }));
    }
    await studio.publish(before, after);
    await studio.note('build', { basis: studio.worldBasis(after), problems: [] });
    return [];
  });
}
