// What the operator was asked. Every later Agent is told the answers, and the contract keeps what had none.
import { Contract } from '../bundle/contract.ts';
import { jsonFile, parseFile } from './bundle-files.ts';
import type { Studio } from './studio.ts';

export function recordQuestion(studio: Studio, question: string, answer: string | null): Promise<void> {
  return studio.inTurn(async (files) => {
    const others = (await studio.recall('questions'))?.asked.filter((each) => each.question !== question) ?? [];
    await studio.note('questions', { asked: [...others, { question, answer }] });
    if (!files['contract.json']) return;
    const contract = parseFile(files, 'contract.json', Contract);
    const open = contract.open_questions.filter((each) => each !== question);
    if (answer !== null && open.length === contract.open_questions.length) return;
    const open_questions = answer === null ? [...open, question] : open;
    await studio.publish(files, { ...files, 'contract.json': jsonFile({ ...contract, open_questions }) });
  });
}

/** Before the first contract there was nowhere to put them, and a draft of one may be older than they are. */
export async function withOpenQuestions(studio: Studio, contract: Contract): Promise<Contract> {
  const asked = (await studio.recall('questions'))?.asked ?? [];
  const open = asked.flatMap(({ question, answer }) => (answer === null ? question : []));
  return { ...contract, open_questions: [...new Set([...contract.open_questions, ...open])] };
}
