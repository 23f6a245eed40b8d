// Declares the harness's commands. Each one's code is loaded only when it runs.
import { type Command, Option } from 'commander';
import { integer, numeric, repeated } from '../flags.ts';
import type { Invoke } from '../program.ts';
import { type SpendingFlags, withSpendingFlags } from '../spending-flags.ts';

export type WorldFlags = { path: string; sandbox: boolean; allowHost?: string[]; json?: boolean };

export type RunFlags = WorldFlags &
  SpendingFlags & {
    bundle: string;
    out: string;
    trials: number;
    only?: string[];
    worlds?: number;
    baseline?: string;
    record?: 'missing' | 'all';
    live?: boolean;
    recordings?: string;
    modelScript?: string;
    simulatorModel?: string;
    turnTimeout: number;
  };

export function withWorldFlags(command: Command): Command {
  return command
    .option('--path <folder>', "the agent's repository, which is never changed", '.')
    .option('--allow-host <host>', 'let the agent reach this host, or host:port (repeatable)', repeated)
    .option('--no-sandbox', 'run the agent and the bundle as you, with your files and network in reach')
    .option('--json', 'print JSON, one object a line');
}

/** Without --bundle, --out and the flags of the world and of spending. */
export function withRunFlags(command: Command): Command {
  return command
    .option('--trials <k>', 'runs of each scenario with a live model, for pass^k', integer(1, 100), 1)
    .option('--only <scenario>', 'run only this scenario (repeatable)', repeated)
    .option('--worlds <n>', 'how many scenarios run at once', integer(1, 256))
    .option('--baseline <folder>', "an earlier run's results: fail only on an established regression")
    .addOption(
      new Option(
        '--record <which>',
        'call the model and record it, for scenarios that cannot be replayed or for all',
      ).choices(['missing', 'all']),
    )
    .addOption(new Option('--live', 'call the model, and record nothing').conflicts(['record', 'modelScript']))
    .option('--recordings <folder>', "where the recordings are (default: the bundle's recordings/)")
    .option('--model-script <file>', 'a module that answers in place of the model')
    .option('--simulator-model <api/name>', 'the model that plays users and judges, such as openai/gpt-5-mini')
    .option(
      '--turn-timeout <seconds>',
      'how long the agent may take to answer',
      numeric((value) => value > 0 && value <= 86_400, 'a number above 0, up to 86400'),
      120,
    );
}

export function addHarnessCommands(harness: Command, invoke: Invoke): void {
  const run = harness
    .command('run')
    .description("grade the agent on a bundle's scenarios; by default from recordings, with no key")
    .requiredOption('--bundle <folder>', 'the sealed bundle')
    .option('--out <folder>', 'where the results go', 'assay-results');
  withSpendingFlags(withRunFlags(withWorldFlags(run))).action((flags) =>
    invoke(async () => (await import('./run.ts')).runHarness.bind(null, flags)),
  );

  const seal = harness
    .command('seal')
    .description('probe the world and prove the scenarios of a bundle that you have written or edited')
    .requiredOption('--bundle <folder>', 'the bundle');
  withWorldFlags(seal).action((flags) => invoke(async () => (await import('./seal.ts')).seal.bind(null, flags)));
}
