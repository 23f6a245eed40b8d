// The node's side of a suite: opens the worlds, has every scenario called, and stores the receipts.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Tokens } from '../../agent/adapter.ts';
import { spendingOn } from '../../agent/meter.ts';
import { objectionToModel } from '../../agent/prices.ts';
import { NOTHING_SPENT, sumOf } from '../../agent/spending.ts';
import type { Bus } from '../../bus/bus.ts';
import type { WorkContext, WorkHandler } from '../../bus/worker.ts';
import { readScenario } from '../../harness/bundle/bundle.ts';
import { readSeal } from '../../harness/bundle/seal.ts';
import { live } from '../../harness/model/live.ts';
import type { Source } from '../../harness/model/source.ts';
import { loadModelScript } from '../../harness/model-script.ts';
import type { Receipt } from '../../harness/receipt.ts';
import { Receipts } from '../../harness/receipts.ts';
import type { SuiteView, SuiteWork } from '../../machines/harness/suite.ts';
import { randomHex } from '../../system/digest.ts';
import { InputError } from '../../system/errors.ts';
import { callScenario } from './calls.ts';
import { Pool } from './pool.ts';
import type { SuitePlan } from './suite-plan.ts';

/** Each report is several synced writes, so they come often only while dollars are being watched. */
const REPORT_MS = { usual: 1_000, underBudget: 200 };
const MAX_NEWS_IN_A_REPORT = 20;

/** A node that exists for one suite may have `opened` its worlds while the store was starting. */
export function suiteWork(bus: Bus, opened: Pool | null = null): WorkHandler<SuiteWork<SuitePlan>> {
  return { slots: 1, run: (work, context) => new SuiteRun(bus, work, context, opened).run() };
}

class SuiteRun {
  readonly #receipts: Receipts;
  readonly #attempt = randomHex(8);
  readonly #failing = new AbortController();
  readonly #signal: AbortSignal;
  #graded = 0;
  #spent = NOTHING_SPENT;
  #reported = '';

  constructor(
    bus: Bus,
    private readonly work: SuiteWork<SuitePlan>,
    private readonly context: WorkContext,
    private pool: Pool | null,
  ) {
    this.#receipts = new Receipts(bus.store, `${context.owner.run}.${context.owner.id}`);
    this.#signal = AbortSignal.any([context.signal, this.#failing.signal]);
    setMaxListeners(0, this.#signal);
  }

  async run(): Promise<SuiteView['ending']> {
    const over = new AbortController();
    const everyMs = this.work.pricing.needsPrice ? REPORT_MS.underBudget : REPORT_MS.usual;
    const reporting = (async () => {
      while (await sleep(everyMs, true, { signal: over.signal }).catch(() => false)) await this.#report();
    })().catch((error: unknown) => this.#failing.abort(error));
    await this.#callAll().catch((error: unknown) => this.#failing.abort(error));
    over.abort();
    await Promise.all([reporting.then(() => this.#report()), this.pool?.close()]);
    if (this.context.signal.aborted) this.context.tell({ type: 'suite.stopped' });

    const { aborted, reason } = this.#failing.signal;
    if (!aborted) return { status: 'completed', reason: '' };
    if (reason instanceof InputError) return { status: 'refused', reason: reason.message };
    throw reason;
  }

  async #callAll(): Promise<void> {
    const { plan } = this.work;
    const [{ digest, proofs }, earlier, fresh] = await Promise.all([
      readSeal(plan.bundle),
      this.#receipts.summaries(),
      this.#freshSource(),
    ]);
    if (digest !== plan.digest) throw new InputError(`the bundle in ${plan.bundle} has changed since the run began`);
    const names = (plan.only.length ? plan.only : Object.keys(proofs)).filter((name) => !earlier.has(name));
    this.#graded = earlier.size;
    if (!names.length) return;

    this.pool ??= new Pool(plan, names.length);
    const { pool } = this;
    this.#signal.throwIfAborted();
    this.#signal.addEventListener('abort', () => pool.stop());
    const premises = await pool.premises;
    const calling = { plan, premises, pool, fresh, signal: this.#signal };
    const queue = names.values();
    const callEach = async (): Promise<void> => {
      for (const name of queue) {
        this.#signal.throwIfAborted();
        this.#take(await callScenario(await readScenario(plan.bundle, name), proofs[name]?.footprint ?? {}, calling));
      }
    };
    // One more than there are worlds, so that the next scenario has been read when one comes free.
    await Promise.all(
      Array.from({ length: pool.size + 1 }, () => callEach().catch((error: unknown) => this.#failing.abort(error))),
    );
  }

  async #freshSource(): Promise<Source | null> {
    const { fresh, modelScript } = this.work.plan;
    if (modelScript) return loadModelScript(modelScript);
    return fresh && live({ signal: this.#signal, onBilled: (model, tokens) => this.#count(model, tokens) });
  }

  #count(model: string, tokens: Tokens): void {
    const { prices, needsPrice } = this.work.pricing;
    this.#spent = sumOf([this.#spent, spendingOn(model, tokens, prices)]);
    const objection = needsPrice && this.#spent.unpricedTokens && objectionToModel(model, prices);
    if (objection) this.#failing.abort(new InputError(objection));
  }

  #take(receipt: Receipt): void {
    this.#receipts.add(receipt);
    this.#graded++;
  }

  async #report(): Promise<void> {
    const report = {
      graded: this.#graded,
      spent: this.#spent,
      news: this.pool?.news.splice(0).slice(0, MAX_NEWS_IN_A_REPORT) ?? [],
    };
    await this.#receipts.flush(this.#attempt);
    const facts = JSON.stringify([report.graded, report.spent]);
    if (report.news.length || facts !== this.#reported) this.context.tell({ type: 'suite.progressed', ...report });
    this.#reported = facts;
  }
}
