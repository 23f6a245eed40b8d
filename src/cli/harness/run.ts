import { readFile, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { setLimits } from '../../actors/budget-limits.ts';
import { Pool } from '../../actors/harness/pool.ts';
import { SUITE_QUEUE, suiteOf } from '../../actors/harness/suite.ts';
import type { SuitePlan } from '../../actors/harness/suite-plan.ts';
import { suiteWork } from '../../actors/harness/suite-work.ts';
import type { Address } from '../../bus/address.ts';
import type { Bus } from '../../bus/bus.ts';
import { startNode } from '../../bus/node.ts';
import { readBundle, readScenario } from '../../harness/bundle/bundle.ts';
import { requireSealed } from '../../harness/bundle/seal.ts';
import { hasKey } from '../../harness/model/live.ts';
import type { Summary } from '../../harness/receipt.ts';
import { Receipts } from '../../harness/receipts.ts';
import { receiptOf, ungraded } from '../../harness/trial.ts';
import { digestOfRepository } from '../../harness/world/repository.ts';
import { SuiteView } from '../../machines/harness/suite.ts';
import { digestOf, randomHex } from '../../system/digest.ts';
import { InfrastructureError, InputError } from '../../system/errors.ts';
import { replaceFile } from '../../system/files.ts';
import { RunFolder } from '../run-folder.ts';
import { spendingLimitsOf } from '../spending-flags.ts';
import { print, printJson, tell } from '../terminal.ts';
import type { RunFlags } from './program.ts';
import {
  clearResults,
  describe,
  exitStatusOf,
  PRIVATE,
  readBaseline,
  requireOursOrFree,
  resultOf,
  writeReceipt,
  writeResult,
} from './results.ts';
import { worldOptionsOf } from './world-options.ts';

const PROGRESS_EVERY_MS = 5_000;

type Request = {
  plan: SuitePlan;
  id: string;
  agent: string;
  names: string[];
  baseline: Summary[] | null;
  out: string;
  json: boolean;
};

/** `within` is an open run, with its budget and a node that has `suiteWork`. */
export async function runHarness(
  flags: RunFlags,
  signal: AbortSignal,
  within?: { bus: Bus; run: string },
): Promise<number> {
  const request = await readRequest(flags);
  const unfinished = join(request.out, PRIVATE, 'unfinished');
  const leftOff = await readFile(unfinished, 'utf8').catch(() => '');
  if (within) {
    // Its store keeps the receipts of finished suites too, so each new one needs a name of its own.
    const id = leftOff.startsWith(request.id) ? leftOff : request.id + randomHex(8);
    await replaceFile(unfinished, id);
    return runSuite(within.bus, suiteOf(within.run, id), request, signal, () => rm(unfinished));
  }

  const folder = new RunFolder(join(request.out, PRIVATE), 'suite');
  if (folder.exists && !folder.isRunning && leftOff !== request.id) await rm(folder.path, { recursive: true });
  const address = suiteOf(`suite-${request.id.slice(0, 8)}`, request.id);
  const pool = new Pool(request.plan, request.names.length);
  try {
    const bus = await folder.control();
    await writeFile(unfinished, request.id);
    await bus.post.spawn(address, null);
    await setLimits(bus, address, spendingLimitsOf(flags));
    const node = await startNode(bus, { name: 'controller', handlers: { [SUITE_QUEUE]: suiteWork(bus, pool) } });
    try {
      return await runSuite(bus, address, request, signal, () => rm(unfinished));
    } finally {
      await node.close();
    }
  } finally {
    await Promise.all([folder.close(), pool.close()]);
  }
}

/** What answers in place of the recordings. Throws InputError if that needs a key and there is none. */
export function freshModelOf({ modelScript, live, record }: Omit<RunFlags, 'bundle'>): SuitePlan['fresh'] {
  const fresh = modelScript ? 'script' : live || record ? 'live' : null;
  if (fresh === 'live' && !hasKey()) throw new InputError('a live model needs OPENAI_API_KEY or ANTHROPIC_API_KEY');
  return fresh;
}

async function readRequest(flags: RunFlags): Promise<Request> {
  const { record, modelScript, trials, only = [] } = flags;
  const options = worldOptionsOf(flags);
  const { folder: bundle, contract } = await readBundle(flags.bundle);
  const { digest, proofs } = await requireSealed(bundle);
  const unknown = only.find((name) => !Object.hasOwn(proofs, name));
  if (unknown) throw new InputError(`--only ${unknown}: the bundle has no such scenario`);
  const fresh = freshModelOf(flags);
  if (trials > 1 && fresh !== 'live')
    tell('Each scenario runs once, since only a live model gives independent trials. See --live.');

  const out = resolve(flags.out);
  requireOursOrFree(out, flags.baseline);
  const plan: SuitePlan = {
    ...options,
    ...{
      bundle,
      digest,
      only: [...new Set(only)],
      trials,
      fresh,
      worlds: flags.worlds ?? null,
      turnSeconds: flags.turnTimeout,
    },
    recordings: resolve(flags.recordings ?? join(bundle, 'recordings')),
    replays: !fresh || record === 'missing',
    records: record !== undefined,
    modelScript: modelScript ? resolve(modelScript) : null,
    simulatorModel: flags.simulatorModel ?? null,
  };
  // Only trials that were paid for are worth going on from, and only if nothing has changed since.
  const upstream = [process.env.OPENAI_BASE_URL, process.env.ANTHROPIC_BASE_URL];
  const grounds = fresh === 'live' && [{ ...plan, worlds: null }, upstream, await digestOfRepository(plan.repository)];
  return {
    ...{ plan, out, agent: contract.agent, json: flags.json ?? false },
    id: grounds ? digestOf(JSON.stringify(grounds)) : randomHex(),
    names: only.length ? plan.only : Object.keys(proofs),
    baseline: flags.baseline ? await readBaseline(flags.baseline) : null,
  };
}

async function runSuite(
  bus: Bus,
  suite: Address,
  request: Request,
  signal: AbortSignal,
  onComplete: () => Promise<void>,
): Promise<number> {
  const { plan, names, out } = request;
  clearResults(out);
  const { ending, spent } = await follow(bus, suite, request, signal);
  if (ending?.status === 'refused') throw new InputError(ending.reason);
  if (!ending || ending.status === 'failed')
    throw new InfrastructureError(ending?.reason ?? 'the suite was interrupted');

  const summaries = new Map<string, Summary>();
  for await (const receipt of new Receipts(bus.store, `${suite.run}.${suite.id}`).whole())
    summaries.set(receipt.scenario, writeReceipt(out, receipt));
  const failure = {
    owner: 'infrastructure',
    code: 'not_run',
    message: `${ending.reason}; run the command again to go on`,
  } as const;
  for (const name of names.filter((each) => !summaries.has(each))) {
    const scenario = await readScenario(plan.bundle, name);
    summaries.set(name, writeReceipt(out, receiptOf(scenario, [ungraded(scenario, plan.fresh ?? 'replay', failure)])));
  }
  const result = resultOf(
    suite.run,
    names.map((name) => summaries.get(name) as Summary),
    plan.trials,
    request.baseline,
    spent,
  );
  await writeResult(out, request.agent, result);
  if (ending.status === 'completed') await onComplete();
  if (request.json) printJson(result);
  else print(describe(result, out));
  return exitStatusOf(result);
}

async function follow(bus: Bus, suite: Address, { plan, names }: Request, signal: AbortSignal): Promise<SuiteView> {
  const stop = new AbortController();
  let [shown, toldAt] = [await bus.progressPosition(), Date.now()];
  void bus.follow(suite.run, shown, stop.signal, ({ kind, event, data, at }, position) => {
    shown = position;
    if (kind !== 'suite' || event !== 'suite.progressed') return;
    const { news, graded } = SuiteView.parse(data);
    for (const line of news) tell(line);
    if (at - toldAt < PROGRESS_EVERY_MS) return;
    toldAt = at;
    tell(`${graded} of ${names.length} scenarios graded`);
  });
  try {
    await bus.post.spawn(suite, null);
    await bus.post.ask(suite, { type: 'launch', plan, spends: plan.fresh === 'live' });
    const { data } = await bus.until(suite, ({ state }) => state === 'idle', signal);
    for (const last = await bus.progressPosition(); shown < last; ) await sleep(2, undefined, { signal });
    return SuiteView.parse(data);
  } finally {
    stop.abort();
  }
}
