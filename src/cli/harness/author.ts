// `assay harness auto`, `understand`, `build` and `scenarios`.
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { budgetOf, harnessOf } from '../../actors/addresses.ts';
import { setLimits } from '../../actors/budget-limits.ts';
import { choreWork } from '../../actors/harness/chores.ts';
import { CHORE_QUEUE } from '../../actors/harness/run.ts';
import { stageSessionWork } from '../../actors/harness/stage-session.ts';
import { SUITE_QUEUE } from '../../actors/harness/suite.ts';
import { suiteWork } from '../../actors/harness/suite-work.ts';
import { AGENT_QUEUE } from '../../actors/session.ts';
import type { Adapter } from '../../agent/adapter.ts';
import { ADAPTERS } from '../../agent/adapters/index.ts';
import { Agent } from '../../agent/agent.ts';
import { objectionToModel } from '../../agent/prices.ts';
import { Sandbox } from '../../agent/sandbox/sandbox.ts';
import type { Bus } from '../../bus/bus.ts';
import { startNode } from '../../bus/node.ts';
import type { WorkHandler } from '../../bus/worker.ts';
import { Studio } from '../../harness/authoring/studio.ts';
import { hasKey } from '../../harness/model/live.ts';
import { cannotConfine, findBubblewrap } from '../../harness/world/confinement.ts';
import { GLOBAL_NPM_SETTINGS } from '../../harness/world/registries.ts';
import { copyRepository } from '../../harness/world/repository.ts';
import { Account } from '../../machines/budget.ts';
import { type Goal, RunView } from '../../machines/harness/run-state.ts';
import { randomHex } from '../../system/digest.ts';
import { InputError } from '../../system/errors.ts';
import { readInputFile } from '../../system/files.ts';
import { Folder, unlockFolders } from '../../system/folder.ts';
import { follow } from '../../system/mounts.ts';
import { ToolRuntime } from '../../tools/tool-runtime.ts';
import { spendingLimitsOf } from '../spending-flags.ts';
import { tell } from '../terminal.ts';
import { AuthorFolder } from './author-folder.ts';
import type { AuthorFlags } from './author-program.ts';
import { followAuthoring } from './author-progress.ts';
import { outcomeOf, report } from './author-report.ts';
import type { RunFlags } from './program.ts';
import { clearResults, readBaseline, requireOursOrFree } from './results.ts';
import { freshModelOf, runHarness } from './run.ts';
import { worldOptionsOf } from './world-options.ts';

const DEFAULT_COUNT = 10;
const RECOVERIES = 2;
const PATIENCE_AT_A_TERMINAL_S = 600;

export async function author(command: Goal['command'], flags: AuthorFlags, signal: AbortSignal): Promise<number> {
  const options = { ...worldOptionsOf(flags), warn: tell };
  const folder = new AuthorFolder(flags.out);
  const [out, repository] = [follow(folder.path), follow(options.repository)];
  await folder.requireFreeOrOurs(repository);
  await checkFlags(command, flags, folder);
  const agent = await agentFor(flags, out, repository);
  await agent.check();

  const closing: (() => Promise<unknown>)[] = [() => folder.close()];
  try {
    const { bus, run } = await folder.begin();
    // So that a run which stops early leaves no earlier pass to be taken for its own.
    if (command === 'auto') clearResults(folder.results);
    const studio = new Studio(await Folder.at(out), await copyRepository(repository), options);
    const tools = await ToolRuntime.start(bus.link.log);
    closing.unshift(() => Promise.all([studio.close(), tools.close()]));
    const payer = await agent.payer();
    if (payer) tell(`The model is paid for by ${payer}`);

    const goal = await goalOf(command, flags, bus, run);
    const workFolder = join(out, '.assay/work');
    const patienceMs = 1_000 * (flags.answerTimeout ?? (process.stdin.isTTY ? PATIENCE_AT_A_TERMINAL_S : 0));
    const grade = (stop: AbortSignal): Promise<number> => runHarness(runFlagsOf(flags, folder), stop, { bus, run });
    const handlers: Record<string, WorkHandler> = {
      [AGENT_QUEUE]: stageSessionWork({ bus, studio, agent, tools, workFolder, patienceMs }, goal.writers),
      [CHORE_QUEUE]: choreWork(studio, goal.launch, grade),
      [SUITE_QUEUE]: suiteWork(bus),
    };

    // Before the node starts, so that what an earlier command left running is stopped at once.
    const after = await bus.progressPosition();
    const letter = { is: 'event', event: { type: 'launch', goal }, stamp: { sender: goal.launch, count: 1 } } as const;
    await bus.post.spawn(harnessOf(run), goal);
    await bus.link.persist(() => bus.post.drop(harnessOf(run), letter));
    await setLimits(bus, harnessOf(run), spendingLimitsOf(flags));
    const node = await startNode(bus, { name: 'controller', handlers });
    closing.unshift(() => node.close());
    await bus.post.ask(harnessOf(run), letter.event, letter.stamp);

    const view = await followAuthoring(bus, run, { after, signal, isAttended: patienceMs > 0 });
    const isOver = view.scenarios !== null && view.ending?.status === 'completed';
    if (isOver) await unlockFolders(workFolder).then(() => rm(workFolder, { recursive: true, force: true }));
    const spent = Account.parse((await bus.inspect(budgetOf(run)))?.data);
    return await report(await outcomeOf(run, folder, view, spent), flags.json ?? false);
  } finally {
    if (signal.aborted) tell('Stopping. Run the same command to resume.');
    for (const close of closing) await close();
  }
}

/** What would otherwise be found only after the writing had been paid for. */
async function checkFlags(command: Goal['command'], flags: AuthorFlags, folder: AuthorFolder): Promise<void> {
  const { model, budgetUsd, price = {}, modelScript, baseline } = flags;
  const objection = model && budgetUsd && objectionToModel(model, price);
  if (objection) throw new InputError(objection);
  if (command !== 'auto') return;
  requireOursOrFree(folder.results, baseline);
  if (baseline) await readBaseline(baseline);
  if (modelScript) await readInputFile(modelScript, '--model-script');
  if (!freshModelOf(runFlagsOf(flags, folder)))
    tell(
      "The agent's model has no key (OPENAI_API_KEY or ANTHROPIC_API_KEY), so only recorded scenarios can be graded.",
    );
}

async function agentFor(flags: AuthorFlags, out: string, repository: string): Promise<Agent> {
  const confinement = { read_only_paths: [], proc_mode: 'private' as const };
  return new Agent({
    name: flags.agentCli,
    adapter: ADAPTERS[flags.agentCli] as Adapter,
    model: flags.model ?? null,
    effort: flags.effort ?? null,
    skills: [],
    timeoutMs: flags.stageMinutes * 60_000,
    sandbox: flags.sandbox
      ? new Sandbox({ ...confinement, bwrap_executable: await findBubblewrap() }, null, cannotConfine)
      : null,
    hidden: [out, repository, ...[GLOBAL_NPM_SETTINGS].filter(existsSync)],
    captureFolder: join(out, '.assay/sessions'),
  });
}

async function goalOf(command: Goal['command'], flags: AuthorFlags, bus: Bus, run: string): Promise<Goal> {
  const earlier = RunView.safeParse((await bus.inspect(harnessOf(run)))?.data).data;
  const { count = earlier?.count ?? DEFAULT_COUNT, writers, topUps, handoffResumes, stageMinutes } = flags;
  const allowance = { repairs: handoffResumes, recoveries: RECOVERIES, activeMs: stageMinutes * 60_000 };
  return { launch: randomHex(12), command, count, writers, topUps, allowance };
}

/** New scenarios have no recordings, so they are made if anything can answer. */
function runFlagsOf(flags: AuthorFlags, { bundle, results }: AuthorFolder): RunFlags {
  const canRecord = !flags.live && (Boolean(flags.modelScript) || hasKey());
  return { ...(canRecord && { record: 'missing' as const }), ...flags, bundle, out: results };
}
