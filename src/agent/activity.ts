import type { ProcessTree } from '../system/process-tree.ts';

/** Keeps an Agent stopped while it waits, and measures the time that it is not. Waits that overlap count once. */
export class Activity {
  readonly #ending = new AbortController();
  /** Aborts once the Agent is to do no more. */
  readonly ended = this.#ending.signal;
  #tree: Pick<ProcessTree, 'stop' | 'resume'> | null = null;
  #earlierMs = 0;
  #activeSince: number | null = null;
  #waits = 0;

  constructor(private readonly onChange: (isWaiting: boolean) => void) {}

  get isWaiting(): boolean {
    return this.#waits > 0;
  }

  get activeMs(): number {
    const now = performance.now();
    return Math.round(this.#earlierMs + Math.max(0, now - (this.#activeSince ?? now)));
  }

  begin(tree: Pick<ProcessTree, 'stop' | 'resume'>): void {
    this.#tree = tree;
    this.#activeSince = performance.now();
  }

  /** Stops the clock for a while, but not the Agent. */
  excuse(waitMs: number): void {
    const since = this.#activeSince;
    if (since === null) return;
    this.#stopClock();
    this.#activeSince = Math.max(since, performance.now() + waitMs);
  }

  /** After this nothing is resumed. */
  end(): void {
    this.#stopClock();
    this.#tree = null;
    this.#ending.abort();
  }

  async whileWaiting<T>(wait: () => Promise<T>): Promise<T> {
    this.#stopClock();
    this.#tree?.stop();
    if (++this.#waits === 1) this.onChange(true);
    try {
      return await wait();
    } finally {
      if (--this.#waits === 0 && this.#tree) {
        this.#tree.resume();
        this.#activeSince = performance.now();
        this.onChange(false);
      }
    }
  }

  #stopClock(): void {
    this.#earlierMs = this.activeMs;
    this.#activeSince = null;
  }
}
