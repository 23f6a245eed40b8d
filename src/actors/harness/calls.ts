// The effects of the Call machine: one trial, with the model that it names.
import { join } from 'node:path';
import { createActor } from 'xstate';
import type { Scenario } from '../../harness/bundle/scenario.ts';
import { Fault } from '../../harness/fault.ts';
import { recording, replaying } from '../../harness/model/recording.ts';
import type { Source } from '../../harness/model/source.ts';
import type { OpenPremises } from '../../harness/premises.ts';
import type { Footprint } from '../../harness/proof/footprint.ts';
import type { Receipt, Trial } from '../../harness/receipt.ts';
import { receiptOf, runTrial, ungraded } from '../../harness/trial.ts';
import { call } from '../../machines/harness/call.ts';
import { InputError } from '../../system/errors.ts';
import type { Pool } from './pool.ts';
import type { SuitePlan } from './suite-plan.ts';

/** `fresh` answers whatever is not replayed. */
export type Calling = {
  plan: SuitePlan;
  premises: OpenPremises;
  pool: Pool;
  fresh: Source | null;
  signal: AbortSignal;
};

export function callScenario(scenario: Scenario, footprint: Footprint, calling: Calling): Promise<Receipt> {
  const { trials, replays, fresh } = calling.plan;
  let isRecorded = !calling.plan.records;

  async function attempt(model: Trial['model']): Promise<Trial> {
    const { plan, premises, pool, signal } = calling;
    const path = join(plan.recordings, `${scenario.name}.jsonl`);
    const origin = model === 'replay' ? await replayOf(path, premises) : (calling.fresh as Source);
    const recorder = model === 'replay' || isRecorded ? null : recording(origin, model);
    const sitting = {
      scenario,
      footprint,
      model,
      signal,
      source: recorder?.source ?? origin,
      simulatorModel: plan.simulatorModel,
    };
    const trial = await pool.lease((venue) => runTrial(venue, premises, sitting));
    signal.throwIfAborted();
    // The first trial that reached a verdict, whichever it was.
    if (recorder && trial.status !== 'unverified') {
      isRecorded = true;
      await recorder.save(path);
    }
    return trial;
  }

  return new Promise((resolve, reject) => {
    const actions = {
      attempt: (_: unknown, { model }: { model: Trial['model'] }): void =>
        void attempt(model)
          .catch((error: unknown) =>
            error instanceof Fault ? ungraded(scenario, model, error.failure) : Promise.reject(error),
          )
          .then((trial) => actor.send({ type: 'tried', trial }), reject),
    };
    const actor = createActor(call.provide({ actions }), { input: { trials, replays, fresh } });
    actor.subscribe({
      complete: () => resolve(receiptOf(scenario, actor.getSnapshot().output as Trial[])),
      error: reject,
    });
    actor.start();
  });
}

async function replayOf(path: string, { bundle }: OpenPremises): Promise<Source> {
  const unrecorded = (cause: string): Fault =>
    new Fault('model', 'not_recorded', `${cause}. Record it with --record missing`);
  const source = await replaying(path, bundle.plan.model.volatile).catch((error: unknown) => {
    throw error instanceof InputError ? unrecorded(error.message) : error;
  });
  if (!source) throw unrecorded(`there is no recording ${path}`);
  return source;
}
