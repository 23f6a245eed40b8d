import { createInterface } from 'node:readline';
import type { Writable } from 'node:stream';
import { z } from 'zod';
import { InfrastructureError, InputError } from '../system/errors.ts';
import { makeScratchFolder, spawnGuarded } from '../system/guardian.ts';

const STDERR_KEPT = 2_000;
const END_OF_JOB_MS = 120_000;

const Reply = z.object({
  result: z.unknown().optional(),
  problemFault: z.string().optional(),
  ended: z.string().optional(),
});

/** The Python process that has PyTorch imported. One request at a time goes to the referee that it has forked. */
export class ForkServer {
  readonly kill: () => Promise<void>;
  readonly #requests: Writable;
  readonly #replies: AsyncIterator<string>;
  #stderr = '';

  constructor(python: string, environment: Record<string, string>) {
    const folder = makeScratchFolder();
    const { subprocess, killTree } = spawnGuarded(python, ['-u', '-m', 'assay_driver'], {
      cwd: folder,
      env: { ...environment, TMPDIR: folder },
      buffer: false,
    });
    subprocess.stderr.on('data', (output: Buffer) => {
      this.#stderr = (this.#stderr + output).slice(-STDERR_KEPT);
    });
    // Its descendants share its pipes, so they must go before its death can be noticed.
    subprocess.once('exit', killTree);
    this.kill = killTree;
    this.#requests = subprocess.stdin;
    this.#replies = createInterface({ input: subprocess.stdout })[Symbol.asyncIterator]();
  }

  /** Comes first, and once. */
  async configure(settings: object): Promise<void> {
    await this.#exchange(settings);
  }

  async request<T>(operation: string, parameters: object, schema: z.ZodType<T>): Promise<T> {
    const { result, problemFault, ended } = await this.#exchange({ operation, ...parameters });
    if (problemFault) throw new InputError(problemFault);
    if (ended) throw new InfrastructureError(`the referee ${ended}\n${this.#stderr}`.trim());
    return schema.parse(result);
  }

  /** Returns once every process of the job has gone. */
  async endJob(): Promise<void> {
    // A process stuck in a device driver must not hold the machine's lock for ever.
    const giveUp = setTimeout(this.kill, END_OF_JOB_MS);
    await this.#exchange({ operation: 'close' }).finally(() => clearTimeout(giveUp));
  }

  async #exchange(request: object): Promise<z.infer<typeof Reply>> {
    this.#requests.write(`${JSON.stringify(request)}\n`);
    const { value, done } = await this.#replies.next();
    if (done) throw new InfrastructureError(`the PyTorch process ended\n${this.#stderr}`.trim());
    return Reply.parse(JSON.parse(value));
  }
}
