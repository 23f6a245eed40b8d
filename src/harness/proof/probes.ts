// Calls the agent's own tools in a built world, to learn whether anyone can be graded there.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Bundle } from '../bundle/bundle.ts';
import type { Edit } from '../bundle/scenario.ts';
import type { Step } from '../bundle/world-plan.ts';
import { type Failure, Fault } from '../fault.ts';
import { changesBetween } from '../stores/changes.ts';
import type { Venue } from '../venue.ts';
import { storesOf } from '../world/plan-rules.ts';
import { type Played, play } from './puppet.ts';

/** Past any `settle_seconds`, how long a probe watches for a write that comes after the last reply. */
const LATE_WRITE_MS = 300;

/** `problems` is empty if the world is fit to grade in. `unproven` tools are outside the score. */
export type ProbeReport = {
  score: number;
  results: { name: string; passed: boolean; detail: string }[];
  unproven: string[];
  problems: string[];
};

/** Not being able to call a tool says nothing about it, and so is never taken for its working. */
export type GateVerdict = { outcome: 'working'; tools: number } | { outcome: 'broken' | 'unchecked'; failure: Failure };

type Run = Played & { name: string; steps: Step[] };

/** The runtime-tool gate. A tool that refuses is working. */
export async function verifyTools(venue: Venue, bundle: Bundle, signal: AbortSignal): Promise<GateVerdict> {
  const runs = await runProbes(venue, bundle, signal);
  const verdict = (outcome: 'broken' | 'unchecked', code: string, message: string): GateVerdict => ({
    outcome,
    failure: new Fault('environment', code, message).failure,
  });
  const bypass = bypassIn(runs, venue);
  if (bypass) return verdict('unchecked', 'proxy_bypassed', bypass);
  const failure = runs.find((run) => run.failure)?.failure;
  if (failure?.code === 'tool_crashed') return verdict('broken', 'runtime_tools_broken', failure.message);
  if (failure) return verdict('unchecked', 'runtime_tools_unchecked', failure.message);
  const unproven = unprovenIn(runs, bundle);
  if (unproven.length) return verdict('unchecked', 'runtime_tools_unchecked', describeUnproven(unproven));
  return { outcome: 'working', tools: bundle.contract.tools.length };
}

/** Stricter than the gate: each step must go as its probe expects, and each tool must succeed once. */
export async function probeWorld(venue: Venue, bundle: Bundle, signal: AbortSignal): Promise<ProbeReport> {
  const late: string[] = [];
  const runs = await runProbes(venue, bundle, signal, [], async (run) => late.push(...(await lateWriteIn(run, venue))));
  const results = runs.flatMap(({ name, steps, calls }) =>
    calls.flatMap(({ tool, outcome, result }, index) => {
      const wanted = steps[index]?.expect;
      const detail = outcome === wanted ? '' : `expected ${wanted}, and it was ${outcome}: ${result?.slice(0, 300)}`;
      return outcome === 'unseen' ? [] : { name: `${name}, step ${index + 1} (${tool})`, passed: !detail, detail };
    }),
  );
  const unproven = unprovenIn(runs, bundle);
  const succeeded = new Set(
    runs.flatMap(({ calls }) => calls.flatMap(({ tool, outcome }) => (outcome === 'ok' ? tool : []))),
  );
  const known = bundle.contract.tools.map(({ name }) => name);
  const unknown = [...new Set(runs.flatMap(({ offeredTools }) => offeredTools))].filter(
    (tool) => !known.includes(tool),
  );
  const bypass = bypassIn(runs, venue);
  const problems = bypass
    ? [bypass]
    : [
        ...runs.flatMap(({ name, failure }) => (failure ? `${name}: ${failure.message}` : [])),
        ...runs.flatMap(({ name, steps, calls, failure }) =>
          !failure && calls.length < steps.length
            ? `${name}: the agent did not offer its model ${steps[calls.length]?.tool}`
            : [],
        ),
        ...results.flatMap(({ name, passed, detail }) => (passed ? [] : `${name}: ${detail}`)),
        // A probe that broke off says nothing of the tools that it, or a later one, would have called.
        ...(unproven.length && !venue.isSpoilt ? [describeUnproven(unproven)] : []),
        ...known.flatMap((tool) =>
          succeeded.has(tool) || unproven.includes(tool) ? [] : `no probe makes ${tool} succeed`,
        ),
        ...unknown.map((tool) => `the agent has the tool ${tool}, which the contract lacks`),
        ...late,
      ];
  if (!problems.length) problems.push(...(await unusedStores(runs, venue, bundle, signal)));
  return { score: results.filter(({ passed }) => passed).length / (results.length || 1), results, unproven, problems };
}

/** It would be missing from its own scenario, and might be a stray write in the next. */
async function lateWriteIn({ name, before, changes, failure }: Run, { world }: Venue): Promise<string[]> {
  if (failure || !Object.keys(before).length) return [];
  await sleep(LATE_WRITE_MS);
  if (isDeepStrictEqual(changesBetween(before, await world.snapshot()), changes)) return [];
  return [`${name}: the agent went on writing after its last reply; raise "settle_seconds" in world.json`];
}

/** An agent that has a store of its own would leave this one as it was, whatever it did. */
async function unusedStores(runs: Run[], venue: Venue, bundle: Bundle, signal: AbortSignal): Promise<string[]> {
  const hasPrefix = Object.keys(storesOf(bundle.plan)).length > 1;
  const resultsOf = (all: Run[]): unknown => all.map(({ calls, told }) => [calls.map(({ result }) => result), told]);
  const problems: string[] = [];
  for (const store of Object.keys(bundle.plan.stores)) {
    const own = Object.keys(runs[0]?.before ?? {}).filter((name) => !hasPrefix || name.startsWith(`${store}.`));
    const isWritten = runs.some(({ changes }) => changes.some(({ collection }) => own.includes(collection)));
    if (isWritten || !own.length || venue.isSpoilt) continue;
    const emptying = own.map((drop) => ({ drop, where: {} }));
    // A world that cannot do without its rows is using them.
    const emptied = await runProbes(venue, bundle, signal, emptying).catch((error: unknown) =>
      error instanceof Fault ? [] : Promise.reject(error),
    );
    if (isDeepStrictEqual(resultsOf(emptied), resultsOf(runs)))
      problems.push(
        `no probe writes to the store "${store}", and none notices when it is emptied. Point the agent at {{STORE:${store}}}, or add a probe that uses it. If it is read only at the start, or never, list its collections in "ignore"`,
      );
  }
  return problems;
}

async function runProbes(
  venue: Venue,
  { plan }: Bundle,
  signal: AbortSignal,
  setup: Edit[] = [],
  afterEach?: (run: Run) => Promise<unknown>,
): Promise<Run[]> {
  const runs: Run[] = [];
  for (const { name, steps } of plan.probes.length ? plan.probes : [{ name: 'a greeting', steps: [] }]) {
    const run = {
      name,
      steps,
      ...(await play(venue, { setup, steps, lines: [], reply: 'Done.' }, plan.model, signal)),
    };
    runs.push(run);
    await afterEach?.(run);
    if (venue.isSpoilt) break;
  }
  return runs;
}

function bypassIn(runs: Run[], { world }: Venue): string | null {
  const failure = runs[0]?.failure;
  if (failure?.owner === 'simulator' || runs.some(({ requests }) => requests)) return null;
  const { blockedHosts } = world.diagnose();
  const instead = blockedHosts.length ? ` It tried ${blockedHosts.join(', ')}.` : '';
  // A wrong request or a missing setting stops an agent short of its model as surely as a wrong address does.
  const how = failure ? ` The call ended so: ${failure.message}\nIf that is not the cause, its` : ' Its';
  return `no request of the agent's reached the model proxy, so nothing that it does can be observed.${instead}${how} model's base URL must come from {{MODEL_URL}} in world.json.`;
}

function unprovenIn(runs: Run[], { contract }: Bundle): string[] {
  const seen = new Set(
    runs.flatMap(({ calls }) => calls.flatMap(({ tool, outcome }) => (outcome === 'unseen' ? [] : tool))),
  );
  return contract.tools.map(({ name }) => name).filter((tool) => !seen.has(tool));
}

function describeUnproven(tools: string[]): string {
  return `${tools.join(', ')} could not be observed: no probe calls it, or the agent does not offer it to its model or send back its result`;
}
