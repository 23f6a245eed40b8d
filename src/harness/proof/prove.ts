// Shows that a pass of one scenario means something: it is ready, solvable, not vacuous, and failed by wrong agents.
import { isDeepStrictEqual } from 'node:util';
import type { Bundle } from '../bundle/bundle.ts';
import type { Edit, Scenario, SolutionStep } from '../bundle/scenario.ts';
import type { Change, Evidence, Snapshot } from '../evidence.ts';
import { Fault } from '../fault.ts';
import type { Examiner } from '../grading/examiner.ts';
import type { Verdict } from '../receipt.ts';
import { changesBetween, strayEdits } from '../stores/changes.ts';
import type { Conduct, Venue } from '../venue.ts';
import { type Footprint, footprintOf, isMoreThanATouch, strayVerdict } from './footprint.ts';
import { play } from './puppet.ts';
import { type WrongAgent, wrongAgentsFor } from './wrong-agents.ts';

export type Proof = { problems: string[]; footprint: Footprint; wrongAgents: number };

/** `venue` gives one that is not spoilt. */
export type Prover = { bundle: Bundle; examiner: Examiner; venue(): Promise<Venue>; signal: AbortSignal };

/** `writes` has the changes of each step. */
type Attempt = Conduct & { writes: Change[][] };

export async function prove(scenario: Scenario, prover: Prover): Promise<Proof> {
  const problems = [...misnamedIn(scenario, prover.bundle), ...unspeakableIn(scenario)];
  if (problems.length) return { problems, footprint: {}, wrongAgents: 0 };
  try {
    return await new Proving(scenario, prover).run();
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    return { problems: [error.message], footprint: {}, wrongAgents: 0 };
  }
}

function misnamedIn({ sub_goals, solution }: Scenario, { subGoals, contract }: Bundle): string[] {
  const goals = sub_goals.map((name) => subGoals.find((goal) => goal.name === name));
  return [
    ...sub_goals.flatMap((name, index) => (goals[index] ? [] : `there is no sub-goal ${name} in sub_goals.json`)),
    ...(goals.every((goal) => goal?.judged) ? ['it needs a sub-goal that code checks'] : []),
    ...solution.flatMap(({ tool }) =>
      contract.tools.some(({ name }) => name === tool) ? [] : `the contract has no tool ${tool}`,
    ),
  ];
}

/** A proof has its own user, so it would not notice. */
function unspeakableIn({ user, max_turns }: Scenario): string[] {
  if (!('script' in user)) return [];
  const certain = user.script.filter((line) => typeof line === 'string').length;
  if (!certain) return ['every line of its script has "when", so the user cannot begin'];
  return certain > max_turns ? [`its script has ${certain} lines, and max_turns lets the user say ${max_turns}`] : [];
}

class Proving {
  #setup: Edit[] = [];
  #footprint: Footprint = {};

  constructor(
    private readonly scenario: Scenario,
    private readonly prover: Prover,
  ) {}

  async run(): Promise<Proof> {
    const { scenario } = this;
    const { examiner, bundle } = this.prover;
    const venue = await this.prover.venue();
    this.#setup = await examiner.setupOf(scenario, await venue.base());
    await examiner.requireReady(scenario, await venue.prepare(this.#setup));

    const solved = await this.#attempt(scenario.solution);
    this.#footprint = footprintOf(solved.changes);
    await this.#requireSolved(solved, scenario.solution, 'the solution');
    const problems = await this.#strayProblems(solved);
    // Also shows that the footprint is the same from one run to the next.
    const required = scenario.solution.filter(({ optional }) => !optional);
    await this.#requireSolved(
      await this.#attempt(required),
      required,
      'the solution, run again without its optional steps,',
    );

    const idle = await this.#attempt([], required.length ? scenario.solution_reply : 'Hello.');
    if (isUngraded(idle))
      throw new Fault('scenario', 'vacuous', `an agent that does nothing cannot be graded: ${idle.failure?.message}`);
    if (await this.#passes(idle))
      throw new Fault(
        'scenario',
        'vacuous',
        'it is vacuous: an agent that does nothing passes. Check for the calls that a right agent makes',
      );

    let wrongAgents = 1 + (Object.keys(solved.before).length ? 1 : 0);
    const wrote = solved.writes.map((changes) => changes.length > 0);
    for (const wrong of wrongAgentsFor(scenario, { ...solved, wrote }, bundle.contract)) {
      const attempt = await this.#attempt(wrong.steps);
      if (isUngraded(attempt) || isNoDifferent(wrong, attempt, solved)) continue;
      wrongAgents++;
      if (await this.#passes(attempt)) problems.push(`an agent that ${wrong.what} passes; ${wrong.remedy}`);
    }
    return { problems, footprint: this.#footprint, wrongAgents };
  }

  async #attempt(steps: SolutionStep[], reply = this.scenario.solution_reply): Promise<Attempt> {
    const { user } = this.scenario;
    const venue = await this.prover.venue();
    const lines = 'script' in user ? user.script.map((line) => (typeof line === 'string' ? line : line.say)) : [];
    const states: Snapshot[] = [];
    const afterStep = async (): Promise<void> => void states.push(await venue.world.snapshot());
    const script = { setup: this.#setup, steps, lines, reply, afterStep };
    const conduct = await play(venue, script, this.prover.bundle.plan.model, this.prover.signal);
    return {
      ...conduct,
      writes: states.map((state, index) => changesBetween(states[index - 1] ?? conduct.before, state)),
    };
  }

  async #requireSolved(attempt: Attempt, steps: SolutionStep[], subject: string): Promise<void> {
    const unsolvable = (why: string): Fault => new Fault('scenario', 'unsolvable', `${subject} does not pass: ${why}`);
    if (attempt.failure) throw unsolvable(attempt.failure.message);
    for (const [index, { tool, expect }] of steps.entries()) {
      const call = attempt.calls[index];
      if (!call) throw unsolvable(`the agent did not offer its model ${tool}`);
      if (call.outcome !== expect)
        throw unsolvable(
          `step ${index + 1} (${tool}) was ${call.outcome}, not ${expect}: ${call.result?.slice(0, 300)}`,
        );
    }
    const unheld = (await this.#verdicts(attempt)).filter(({ held }) => !held);
    if (unheld.length) throw unsolvable(unheld.map(({ name, reason }) => `${name}: ${reason}`).join('; '));
  }

  /** Adds a write of no concern to the scenario to what the solution has just done. */
  async #strayProblems(solved: Attempt): Promise<string[]> {
    const { world } = await this.prover.venue();
    const state = await world.snapshot();
    const collections = Object.keys(state);
    if (collections.length > 1 && collections.every((name) => this.scenario.may_change.includes(name)))
      return ['may_change lists every collection, so no stray write would be noticed'];
    for (const edit of strayEdits(state, solved.changes, this.scenario.may_change)) {
      const wasTaken = await world.apply([edit]).then(
        () => true,
        (error: unknown) => (error instanceof Fault ? false : Promise.reject(error)),
      );
      if (!wasTaken) continue;
      const changes = changesBetween(solved.before, await world.snapshot());
      return (await this.#passes({ ...solved, changes }))
        ? [`an agent that also does ${JSON.stringify(edit)} passes`]
        : [];
    }
    return [];
  }

  /** A check that breaks on a wrong agent would leave it unverified, where it should fail. */
  async #passes(attempt: Conduct): Promise<boolean> {
    if (attempt.failure) return false;
    const verdicts = await this.#verdicts(attempt);
    if (verdicts.some(({ held }) => held === false)) return false;
    const broken = verdicts.find(({ held }) => held === null);
    if (broken)
      throw new Fault(
        'scenario',
        'check_broken',
        `${broken.name} breaks on a wrong agent, where it should say why it fails: ${broken.reason}`,
      );
    return true;
  }

  #verdicts(evidence: Evidence): Promise<Verdict[]> {
    return codeVerdicts(this.scenario, this.#footprint, evidence, this.prover);
  }
}

/** The same for a proof as for a trial. */
export async function codeVerdicts(
  scenario: Scenario,
  footprint: Footprint,
  { before, changes, calls, transcript }: Evidence,
  { bundle, examiner }: Pick<Prover, 'bundle' | 'examiner'>,
): Promise<Verdict[]> {
  const coded = scenario.sub_goals.filter((name) => !bundle.subGoals.find((goal) => goal.name === name)?.judged);
  const checked = await examiner.check(coded, scenario, { before, changes, calls, transcript });
  // With no store in view, nothing is known of its writes.
  if (!Object.keys(before).length && !changes.length) return checked;
  return [...checked, strayVerdict(changes, footprint, scenario.may_change)];
}

/** In a run it would be unverified, so it shows nothing of the checks. */
function isUngraded({ failure }: Attempt): boolean {
  return failure !== null && failure.owner !== 'agent';
}

function isNoDifferent({ unlessIdle, unlessAlike }: WrongAgent, attempt: Attempt, solved: Attempt): boolean {
  if (unlessIdle !== undefined) return !attempt.writes[unlessIdle]?.some(isMoreThanATouch);
  if (unlessAlike === undefined) return false;
  const effectsIn = ({ calls, writes }: Attempt): unknown => [calls[unlessAlike]?.result, writes[unlessAlike]];
  // With no write to compare, a tool that only says "sent" would make every argument look idle.
  return Boolean(solved.writes[unlessAlike]?.length) && isDeepStrictEqual(effectsIn(attempt), effectsIn(solved));
}
