// Follows all that one invocation says, on its stdout and in its transcripts, and tells how it ended.
import type { Secrets } from '../system/secrets.ts';
import type { Activity } from './activity.ts';
import type { AgentEvent, Exit, Launch } from './adapter.ts';
import type { Capture } from './capture.ts';
import { JsonLines } from './json-lines.ts';
import { Meter } from './meter.ts';
import type { Conclusion } from './outcome.ts';
import { objectionToModel, type Prices } from './prices.ts';
import type { Spending } from './spending.ts';
import type { Transcripts } from './transcripts.ts';

const MAX_DETAIL_LENGTH = 2_000;

export type Listening = {
  secrets: Secrets;
  activity: Activity;
  prices: Prices;
  /** There is a dollar budget, which a model of unknown price would escape. */
  needsPrice: boolean;
  onStarted(conversation: string | null): void;
  onSpent(total: Spending): void;
};

export class Listener {
  hasStarted = false;
  /** Aborts with a Conclusion once the Agent should be ended. */
  readonly verdict = new AbortController();
  readonly #meter: Meter;
  readonly #stdout: JsonLines;
  #stderr = '';

  constructor(
    private readonly launch: Launch,
    private readonly transcripts: Transcripts,
    public conversation: string | null,
    private readonly capture: Capture | null,
    private readonly listening: Listening,
  ) {
    this.#meter = new Meter(listening.prices);
    this.#stdout = new JsonLines((line) => this.#hear(() => launch.read(line)), this.#noteGap);
    launch.listen?.((events) => this.#hear(() => events));
  }

  readonly onStdout = (bytes: Buffer): void => this.#stdout.push(bytes);

  readonly onStderr = (bytes: Buffer): void => {
    this.#stderr = this.listening.secrets.redact(this.#stderr + bytes).slice(-4 * MAX_DETAIL_LENGTH);
  };

  async readTranscripts(): Promise<void> {
    if (!this.launch.readTranscript) return;
    const onLine = (line: unknown, path: string): void =>
      this.#hear(() => this.launch.readTranscript?.(line, path) ?? []);
    await this.transcripts.follow(this.conversation, onLine, this.#noteGap);
  }

  /** Once its processes have gone. */
  async conclude(code: Exit['code'], howItEnded: string): Promise<Conclusion> {
    this.#stdout.endLine();
    await this.readTranscripts();
    const stderr = this.#stderr.trim().slice(-MAX_DETAIL_LENGTH / 2);
    const account = this.launch.conclude({ code, stderr });
    const { aborted, reason } = this.verdict.signal;
    if (!account || aborted) this.#noteGap('the Agent was ended before it had finished');
    // One that cannot even begin a new conversation will fail in the same way every time.
    const ending = this.hasStarted || this.conversation ? 'crashed' : 'unusable';
    const found: Conclusion = aborted
      ? reason
      : (account ?? { ending, detail: `the Agent ended with ${howItEnded}: ${stderr}` });
    const conclusion = { ...found, detail: this.listening.secrets.redact(found.detail).slice(0, MAX_DETAIL_LENGTH) };
    const { tokens, usd, unpricedTokens } = this.#meter.total;
    this.capture?.close({
      ...conclusion,
      conversation: this.conversation,
      tokens,
      usd,
      unpriced_tokens: unpricedTokens,
    });
    return conclusion;
  }

  readonly #noteGap = (reason: string): void => this.capture?.noteGap(reason);

  #hear(read: () => AgentEvent[]): void {
    try {
      for (const event of read()) this.#take(event);
    } catch {
      this.#noteGap('a line was not understood');
    }
  }

  #take(event: AgentEvent): void {
    const { activity, needsPrice, prices, onStarted, onSpent } = this.listening;
    if (event.type === 'entry') this.capture?.add(event.entry);
    if (event.type === 'gap') this.#noteGap(event.reason);
    if (event.type === 'backing_off') activity.excuse(event.waitMs);
    if (event.type === 'hopeless') this.verdict.abort(event.outcome);
    if (event.type === 'started' && !this.hasStarted) {
      [this.hasStarted, this.conversation] = [true, event.conversation];
      onStarted(event.conversation);
    }
    if (event.type === 'billed') {
      this.#meter.count(event);
      onSpent(this.#meter.total);
    }
    const objection = needsPrice && 'model' in event && objectionToModel(event.model, prices);
    if (objection) this.verdict.abort({ ending: 'unusable', detail: objection } satisfies Conclusion);
  }
}
