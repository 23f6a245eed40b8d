/** Measures an Agent's active time. Waits that overlap count once. */
export class Activity {
  #earlierMs = 0;
  #activeSince = performance.now();
  #waits = 0;

  constructor(private readonly onChange: (isWaiting: boolean) => void) {}

  get activeMs(): number {
    return Math.round(this.#earlierMs + (this.#waits ? 0 : performance.now() - this.#activeSince));
  }

  async whileWaiting<T>(wait: () => Promise<T>): Promise<T> {
    this.#earlierMs = this.activeMs;
    if (++this.#waits === 1) this.onChange(true);
    try {
      return await wait();
    } finally {
      this.#activeSince = performance.now();
      if (--this.#waits === 0) this.onChange(false);
    }
  }
}
