import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import type { Writable } from 'node:stream';
import { z } from 'zod';
import { allowedEnvironment } from '../system/environment.ts';
import { InfrastructureError, InputError } from '../system/errors.ts';
import { makeScratchFolder, spawnGuarded } from '../system/guardian.ts';
import { cachePath, packagePath } from '../system/paths.ts';

const TOOLCHAIN_VARIABLES = /^(CC|CXX|CPATH|LIBRARY_PATH|PYTHONPATH|VIRTUAL_ENV|CONDA_PREFIX|OPENBLAS_\w+)$/;
const STDERR_KEPT = 2_000;

const Versions = z.object({ python: z.string(), torch: z.string() });
const Reply = z.object({
  result: z.unknown().optional(),
  problemFault: z.string().optional(),
  ended: z.string().optional(),
});

/** The Python process that has PyTorch imported. One request at a time goes to the referee that it has forked. */
export class ForkServer {
  readonly versions: Promise<z.infer<typeof Versions>>;
  readonly kill: () => Promise<void>;
  readonly #requests: Writable;
  readonly #replies: AsyncIterator<string>;
  #stderr = '';

  constructor(python: string, threads: number) {
    const { subprocess, killTree } = spawnGuarded(python, ['-u', '-m', 'assay_driver'], {
      cwd: packagePath('src/device/driver'),
      env: environmentFor(python, threads),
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
    this.versions = this.#receive().then((greeting) => Versions.parse(greeting));
    this.versions.catch(() => {});
  }

  async request<T>(operation: string, parameters: object, schema: z.ZodType<T>): Promise<T> {
    const { result, problemFault, ended } = await this.#exchange({ operation, ...parameters });
    if (problemFault) throw new InputError(problemFault);
    if (ended) throw new InfrastructureError(`the referee ${ended}\n${this.#stderr}`.trim());
    return schema.parse(result);
  }

  /** Returns once every process of the job has gone. */
  async endJob(): Promise<void> {
    await this.#exchange({ operation: 'close' });
  }

  async #exchange(request: object): Promise<z.infer<typeof Reply>> {
    this.#requests.write(`${JSON.stringify(request)}\n`);
    return Reply.parse(await this.#receive());
  }

  async #receive(): Promise<unknown> {
    const { value, done } = await this.#replies.next();
    if (done) throw new InfrastructureError(`the PyTorch process ended\n${this.#stderr}`.trim());
    return JSON.parse(value);
  }
}

function environmentFor(python: string, threads: number): Record<string, string> {
  return {
    ...allowedEnvironment(TOOLCHAIN_VARIABLES),
    PATH: `${dirname(python)}:${process.env.PATH}`,
    TMPDIR: makeScratchFolder(),
    ASSAY_CACHE_DIR: cachePath(),
    TORCHINDUCTOR_CACHE_DIR: cachePath('inductor'),
    // A pool of compiler processes would be killed between calls, like any process that a kernel leaves.
    TORCHINDUCTOR_COMPILE_THREADS: '1',
    // Its precompiled header would be rebuilt by every command.
    TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS: '0',
    OMP_NUM_THREADS: String(threads),
    MKL_NUM_THREADS: String(threads),
    OPENBLAS_NUM_THREADS: String(threads),
    // Freed memory is kept, as in a long-running program. Otherwise page faults would make the reference look slow.
    MALLOC_MMAP_MAX_: '0',
    MALLOC_TRIM_THRESHOLD_: String(2 ** 40),
  };
}
