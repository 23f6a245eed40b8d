// Declares the commands that write a bundle, and those that look in on one that is being written.
import { type Command, Option } from 'commander';
import { EFFORTS, type Setting } from '../../agent/adapter.ts';
import { integer } from '../flags.ts';
import type { Invoke } from '../program.ts';
import { withSpendingFlags } from '../spending-flags.ts';
import { type RunFlags, withRunFlags, withWorldFlags } from './program.ts';

/** A stage's command lacks the flags of `harness run`. */
export type AuthorFlags = Omit<RunFlags, 'bundle'> & {
  agentCli: string;
  model?: string;
  effort?: Setting['effort'];
  handoffResumes: number;
  stageMinutes: number;
  answerTimeout?: number;
  count?: number;
  writers: number;
  topUps: number;
};

export type FolderFlags = { out: string; json?: boolean; stage?: string };

const POOL = { writers: 4, topUps: 2 };

const COMMANDS = [
  ['auto', 'write a proved suite for the agent, and grade it; run it again to resume'],
  ['understand', "have an Agent read the repository and write the bundle's contract"],
  ['build', "have an Agent write the bundle's world"],
  ['scenarios', 'have Agents write and review proved scenarios, and seal the bundle'],
] as const;

function withAuthorFlags(command: Command): Command {
  return withSpendingFlags(withWorldFlags(command))
    .requiredOption('--out <folder>', 'where the bundle, its checkpoints and its results are kept')
    .addOption(
      new Option('--agent-cli <name>', 'the Agent that writes')
        .choices(['claude', 'codex', 'pi', 'qodercli'])
        .default('claude'),
    )
    .option('--model <name>', "that Agent's model")
    .addOption(new Option('--effort <level>', 'how hard the model is to think').choices(EFFORTS))
    .option('--handoff-resumes <n>', 'extra turns for an Agent that ends with work unsubmitted', integer(0, 100), 2)
    .option('--stage-minutes <n>', "each Agent's active time", integer(1, 100_000), 120)
    .option(
      '--answer-timeout <seconds>',
      'how long a question waits for you (default: 600 on a terminal, else 0)',
      integer(0, 604_800),
    );
}

export function addAuthorCommands(harness: Command, invoke: Invoke): void {
  for (const [name, description] of COMMANDS) {
    const command = withAuthorFlags(harness.command(name).description(description));
    if (name === 'auto' || name === 'scenarios') {
      command
        .option(
          '--count <n>',
          'how many scenarios the suite is to have (default: as last asked, or 10)',
          integer(1, 500),
        )
        .option('--writers <n>', 'how many Agents write at once', integer(1, 8), POOL.writers)
        .option(
          '--top-ups <n>',
          'rounds of writing after the first, each following a review',
          integer(0, 20),
          POOL.topUps,
        );
    }
    if (name === 'auto') withRunFlags(command);
    command.action((flags) =>
      invoke(async () => (await import('./author.ts')).author.bind(null, name, { ...POOL, ...flags })),
    );
  }

  const client = (usage: string, description: string): Command =>
    harness
      .command(usage)
      .description(description)
      .requiredOption('--out <folder>', 'the folder that is being written')
      .option('--json', 'print JSON, one object a line');
  const load = () => import('./author-clients.ts');

  client('status', 'show where authoring stands, and any open question').action((flags) =>
    invoke(async () => (await load()).status.bind(null, flags)),
  );
  client('answer <text>', "answer an Agent's question")
    .option('--stage <id>', 'whose question, if several are open')
    .action((text, flags) => invoke(async () => (await load()).answer.bind(null, text, flags)));
  for (const [name, description] of [
    ['cancel', 'stop authoring; the same command goes on from there'],
    ['resume', "try now, in place of waiting for the model's quota or login"],
  ] as const)
    client(name, description).action((flags) => invoke(async () => (await load()).steer.bind(null, name, flags)));
}
