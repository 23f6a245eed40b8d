import { readSubGoals } from './bundle/bundle.ts';
import type { Edit, Scenario } from './bundle/scenario.ts';
import type { Step } from './bundle/world-plan.ts';
import type { Evidence, Snapshot } from './evidence.ts';
import { type Failure, Fault } from './fault.ts';
import { type OpenPremises, openPremises } from './premises.ts';
import { type ProbeReport, probeWorld } from './proof/probes.ts';
import { type Proof, prove } from './proof/prove.ts';
import { play } from './proof/puppet.ts';
import { Venue } from './venue.ts';
import type { WorldOptions } from './world/worlds.ts';

/** One world, for authoring and proving. Its users take turns. Open it anew when the contract or the world has changed. */
export class Workshop {
  readonly #closing = new AbortController();
  readonly #signal: AbortSignal;
  #venue: Venue | null = null;
  #turn: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly premises: OpenPremises,
    signal?: AbortSignal,
  ) {
    this.#signal = AbortSignal.any([this.#closing.signal, signal ?? []].flat());
  }

  static async open(folder: string, options: WorldOptions): Promise<Workshop> {
    return new Workshop(await openPremises(folder, options), options.signal);
  }

  state(): Promise<Snapshot> {
    return this.#inTurn(async () => (await this.#freshVenue()).base());
  }

  /** Has the real agent make these calls. */
  tryCalls(setup: Edit[], steps: Step[]): Promise<Evidence & { failure: Failure | null }> {
    const script = { setup, steps, lines: [], reply: 'Done.' };
    return this.#inTurn(async () =>
      play(await this.#freshVenue(), script, this.premises.bundle.plan.model, this.#signal),
    );
  }

  probe(): Promise<ProbeReport> {
    return this.#inTurn(async () => probeWorld(await this.#freshVenue(), this.premises.bundle, this.#signal)).catch(
      (error: unknown) => {
        if (!(error instanceof Fault)) throw error;
        const unproven = this.premises.bundle.contract.tools.map(({ name }) => name);
        return { score: 0, results: [], unproven, problems: [error.message] };
      },
    );
  }

  /** With the sub-goals and checks as they are on disk now. */
  prove(scenario: Scenario): Promise<Proof> {
    return this.#inTurn(async () => {
      const { bundle, examiner } = this.premises;
      const current = { ...bundle, subGoals: await readSubGoals(bundle.folder) };
      return prove(scenario, {
        bundle: current,
        examiner,
        venue: () => this.#freshVenue(),
        signal: this.#signal,
      });
    });
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#turn;
    await this.#venue?.close();
    await this.premises.close();
  }

  #inTurn<T>(use: () => Promise<T>): Promise<T> {
    const result = this.#turn.then(use);
    this.#turn = result.catch(() => {});
    return result;
  }

  async #freshVenue(): Promise<Venue> {
    this.#signal.throwIfAborted();
    if (this.#venue && !this.#venue.isSpoilt) return this.#venue;
    await this.#venue?.close();
    this.#venue = null;
    this.#venue = await Venue.open(this.premises);
    return this.#venue;
  }
}
