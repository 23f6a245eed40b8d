// Which tools each stage has, and how a call reaches one.
import { z } from 'zod';
import type { Role } from '../../harness/authoring/brief.ts';
import { recordQuestion } from '../../harness/authoring/questions.ts';
import { InputError } from '../../system/errors.ts';
import { parseJson } from '../../system/files.ts';
import type { Answer, Request } from '../protocol.ts';
import type { Toolbox } from '../tool-runtime.ts';
import { listFiles, readFile, readReference, searchFiles } from './reading.ts';
import { contractTool, refuseTool, reviewTool, scenarioTool, worldTool } from './submissions.ts';
import { reject, type StageDesk, type StageTool, stageTool } from './tool.ts';
import { checkWorld, inspectWorld, tryCalls } from './world.ts';

const askOperator = stageTool(
  'Asks the person who started the run something that the repository cannot settle. There may be no answer.',
  { question: z.string().trim().min(1).max(2_000) },
  async (input, { studio, secrets, ask }) => {
    // It may end up in the contract.
    const question = secrets.redact(input.question);
    const problems = studio.secretsIn({ 'the question': Buffer.from(question) });
    if (problems.length) return reject(problems);
    const answer = await ask(question);
    await recordQuestion(studio, question, answer);
    const unanswered = 'Nobody answered. It is recorded in open_questions; go on with the likeliest reading.';
    return { body: { answer, ...(answer === null && { message: unanswered }) } };
  },
);

const COMMON = {
  list_files: listFiles,
  read_file: readFile,
  search_files: searchFiles,
  read_reference: readReference,
  ask_operator: askOperator,
};
const IN_WORLD = { ...COMMON, inspect_world: inspectWorld, try_calls: tryCalls };

export const TOOLS: Record<Role, Record<string, StageTool>> = {
  understand: { ...COMMON, submit_contract: contractTool },
  build: { ...IN_WORLD, check_world: checkWorld, submit_world: worldTool, refuse: refuseTool },
  scenarios: { ...IN_WORLD, submit_scenario: scenarioTool },
  review: { ...COMMON, inspect_world: inspectWorld, submit_review: reviewTool },
};

/** A Session's calls take turns, so that it has one question open at most and cannot overfill its share. */
export function stageToolbox(desk: StageDesk, over: AbortSignal): Toolbox {
  const tools = new Map(Object.entries(TOOLS[desk.brief.role]));
  let last: Promise<unknown> = Promise.resolve();
  return {
    list: () =>
      [...tools].map(([name, { about, input }]) => ({
        name,
        description: about,
        inputSchema: z.toJSONSchema(input, { io: 'input' }),
      })),
    perform(request) {
      const turn = last.then(() => {
        over.throwIfAborted();
        return answer(tools, request, desk);
      });
      last = turn.catch(() => {});
      return turn;
    },
    advice: { code: 'outcome_unknown', nextAction: 'Call it again. If it fails in the same way, end your turn.' },
    privateRoots: [],
  };
}

async function answer(tools: Map<string, StageTool>, request: Request, desk: StageDesk): Promise<Answer> {
  const name = 'argv' in request ? (request.argv[0] ?? '') : request.tool;
  const answered = await perform(tools, name, request, desk).catch((error: unknown) =>
    error instanceof InputError ? reject([error.message]) : Promise.reject(error),
  );
  const { issues = [] } = answered.isRefusal ? (answered.body as { issues: { message: string }[] }) : {};
  if (issues[0]) await desk.note(`rejected (${issues.length}): ${issues[0].message}`);
  return answered;
}

async function perform(
  tools: Map<string, StageTool>,
  name: string,
  request: Request,
  desk: StageDesk,
): Promise<Answer> {
  const tool = tools.get(name);
  if (!tool) throw new InputError(`this stage's tools are: ${[...tools.keys()].join(', ')}`);
  const given =
    'argv' in request
      ? parseJson(request.argv[1] ?? '{}', 'the input', z.record(z.string(), z.unknown()))
      : request.input;
  // Models write null for what they mean to leave out.
  const input = tool.input.safeParse(Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null)));
  if (input.success) return tool.perform(input.data as never, desk);
  return reject(input.error.issues.map(({ path, message }) => `${path.join('.') || 'the input'}: ${message}`));
}
