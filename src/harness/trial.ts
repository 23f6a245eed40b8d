// One run of one scenario, from the reset to the verdict.
import type { Scenario } from './bundle/scenario.ts';
import type { Evidence } from './evidence.ts';
import { type Failure, Fault } from './fault.ts';
import { judge } from './grading/judge.ts';
import { userFor } from './grading/user.ts';
import { asking } from './model/ask.ts';
import type { Source } from './model/source.ts';
import type { OpenPremises } from './premises.ts';
import type { Footprint } from './proof/footprint.ts';
import { codeVerdicts } from './proof/prove.ts';
import type { Receipt, Summary, Trial, Verdict } from './receipt.ts';
import type { Venue } from './venue.ts';

export type Sitting = {
  scenario: Scenario;
  footprint: Footprint;
  source: Source;
  model: Trial['model'];
  simulatorModel: string | null;
  signal: AbortSignal;
};

const NO_EVIDENCE = { transcript: [], calls: [], changes: [] };

export async function runTrial(venue: Venue, premises: OpenPremises, sitting: Sitting): Promise<Trial> {
  const { scenario, footprint, source, model, simulatorModel, signal } = sitting;
  const { bundle, examiner } = premises;
  const ask = asking(source, simulatorModel);
  const started = performance.now();
  let seen: Pick<Evidence, keyof typeof NO_EVIDENCE> = NO_EVIDENCE;
  const conclude = (verdicts: Verdict[], failure: Failure | null): Trial => ({
    ...ungraded(scenario, model, failure),
    ...(verdicts.length && { sub_goals: verdicts }),
    ...seen,
    duration_ms: Math.round(performance.now() - started),
  });

  try {
    const before = await venue.prepare(await examiner.setupOf(scenario, await venue.base()), source);
    await examiner.requireReady(scenario, before);
    const user = userFor(scenario, ask);
    const { failure, transcript, calls, changes } = await venue.conduct(before, {
      scenario: scenario.name,
      user,
      source,
      signal,
    });
    seen = { transcript, calls, changes };
    if (failure) return conclude([], failure);
    await user.audit(transcript);

    const evidence = { before, ...seen };
    const coded = await codeVerdicts(scenario, footprint, evidence, premises);
    const questions = bundle.subGoals.filter(({ name, judged }) => judged && scenario.sub_goals.includes(name));
    // A judge could not save a scenario that code has not passed.
    const isWorthJudging = questions.length && coded.every(({ held }) => held);
    const judged = isWorthJudging
      ? await judge(questions, bundle.contract, evidence, ask)
      : questions.map(({ name }) => unasked(name, true));
    return conclude([...coded, ...judged], failureIn([...coded, ...judged]));
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    return conclude([], error.failure);
  }
}

export function ungraded(
  { sub_goals }: Pick<Scenario, 'sub_goals'>,
  model: Trial['model'],
  failure: Failure | null,
): Trial {
  const status = failure ? (failure.owner === 'agent' ? 'failed' : 'unverified') : 'passed';
  return {
    status,
    model,
    sub_goals: sub_goals.map((name) => unasked(name, false)),
    failure,
    ...NO_EVIDENCE,
    duration_ms: 0,
  };
}

export function receiptOf({ name, must_pass }: Pick<Scenario, 'name' | 'must_pass'>, trials: Trial[]): Receipt {
  const those = (wanted: Trial['status']): Trial[] => trials.filter(({ status }) => status === wanted);
  const [failed, unverified, passed] = [those('failed'), those('unverified'), those('passed')];
  const { status, model, sub_goals, failure } = [...failed, ...unverified, ...passed][0] as Trial;
  const counts = { passed: passed.length, failed: failed.length, unverified: unverified.length };
  const duration_ms = trials.reduce((total, trial) => total + trial.duration_ms, 0);
  return { format: 1, scenario: name, status, model, must_pass, ...counts, failure, sub_goals, duration_ms, trials };
}

export function summaryOf({ format: _format, trials: _trials, ...summary }: Receipt): Summary {
  return summary;
}

function unasked(name: string, judged: boolean): Verdict {
  return { name, held: null, reason: 'not evaluated', judged };
}

function failureIn(verdicts: Verdict[]): Failure | null {
  const describe = (found: Verdict[]): string => found.map(({ name, reason }) => `${name}: ${reason}`).join('; ');
  const failed = verdicts.filter(({ held }) => held === false);
  if (failed.length) return new Fault('agent', 'sub_goal_failed', describe(failed)).failure;
  const untold = verdicts.find(({ held }) => held === null);
  if (!untold) return null;
  return new Fault(
    untold.judged ? 'grading' : 'scenario',
    untold.judged ? 'no_verdict' : 'check_broken',
    describe([untold]),
  ).failure;
}
