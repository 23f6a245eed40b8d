// A process in a world that we talk to on its stdin and stdout.
import { setTimeout as sleep } from 'node:timers/promises';
import type { BoxProcess } from '../world/box.ts';
import { Tail } from '../world/tail.ts';
import { Meter, textOf } from './events.ts';

const LOG_LENGTH = 1_000;
const EXIT_MS = 1_000;

export class Child {
  readonly process: BoxProcess;
  /** Counts `output`. Its reader resets it for each reply. */
  readonly meter = new Meter();
  readonly output: AsyncGenerator<string>;
  isAlive = true;
  readonly #log = new Tail(LOG_LENGTH);

  constructor(process: BoxProcess) {
    this.process = process;
    this.output = textOf(process.stdout, this.meter);
    this.#log.follow(process.stderr);
    // A write to a dead process shows as the end of its output.
    process.stdin.on('error', () => {});
    void process.exited.then(() => {
      this.isAlive = false;
    });
  }

  /** Gives the exit status, null for a signal, or undefined if it goes on running. */
  exitSoon(): Promise<number | null | undefined> {
    return Promise.race([this.process.exited, sleep(EXIT_MS, undefined, { ref: false })]);
  }

  /** How it ended, to follow "The agent" or "The runner". */
  async obituary(): Promise<string> {
    const status = await this.exitSoon();
    const log = this.#log.text.trim();
    const end = status === null ? 'was killed' : `exited with status ${status}`;
    return `${status === undefined ? 'closed its output' : end}${log && `: ${log}`}`;
  }

  /** With `mayFinish`, it first has a moment to see its input end and save its work. */
  async stop(mayFinish: boolean): Promise<void> {
    if (mayFinish) {
      this.process.stdin.end();
      await this.exitSoon();
    }
    await this.process.kill();
    this.process.stdout.destroy();
  }
}
