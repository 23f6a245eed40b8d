import { mkdir, rm, writeFile } from 'node:fs/promises';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../system/errors.ts';
import { makeScratchFolder } from '../system/guardian.ts';
import { type Bench, type BenchSetup, type Device, SpanResult } from './device.ts';
import { lockDevice } from './device-lock.ts';
import { ForkServer } from './fork-server.ts';

export type LocalDeviceOptions = { python: string; threads: number };

const Admitted = z.object({ overheadNs: z.number() });
const SpanResults = z.array(SpanResult);

/** This machine's CPU. */
export class LocalDevice implements Device {
  #server: ForkServer | null;

  constructor(private readonly options: LocalDeviceOptions) {
    if (options.threads > availableParallelism()) {
      throw new InputError(`--threads ${options.threads} is more than the ${availableParallelism()} cores available`);
    }
    this.#server = new ForkServer(options.python, options.threads);
  }

  async withBench<T>(setup: BenchSetup, signal: AbortSignal, use: (bench: Bench) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const server = this.#server ?? new ForkServer(this.options.python, this.options.threads);
    this.#server = server;
    await server.versions.catch((error: unknown) => this.#discard(server, error));

    const lock = await lockDevice('cpu', signal);
    const folder = makeScratchFolder();
    const abandon = (): void => void server.kill();
    signal.addEventListener('abort', abandon);
    try {
      signal.throwIfAborted();
      const result = await use(await this.#open(server, setup, folder));
      await server.endJob();
      return result;
    } catch (error) {
      if (!(error instanceof InputError)) return await this.#discard(server, error);
      await server.endJob();
      throw error;
    } finally {
      signal.removeEventListener('abort', abandon);
      if (signal.aborted) this.#server = null;
      lock.release();
      await rm(folder, { recursive: true, force: true });
    }
  }

  async close(): Promise<void> {
    await this.#server?.kill();
    this.#server = null;
  }

  async #open(
    server: ForkServer,
    { files, shapes, modelSeed, seconds, ...setup }: BenchSetup,
    folder: string,
  ): Promise<Bench> {
    const { threads } = this.options;
    const kernels = await Promise.all(setup.kernels.map((source, side) => stage(source, join(folder, String(side)))));
    const { overheadNs } = await server.request('admit', { kernels, threads }, Admitted);
    await server.request('pose', { files, shapes, model_seed: modelSeed, seconds }, z.null());
    return {
      facts: { kind: 'cpu', name: cpus()[0]?.model ?? 'unknown', threads, ...(await server.versions) },
      overheadNs,
      visit: (visit) => server.request('visit', visit, SpanResults),
      dismiss: (side) => server.request('dismiss', { side }, z.string()),
    };
  }

  /** A job that broke off leaves the server in an unknown state, so the next job gets a new one. */
  async #discard(server: ForkServer, error: unknown): Promise<never> {
    if (this.#server === server) this.#server = null;
    await server.kill();
    throw error;
  }
}

async function stage(source: Uint8Array, folder: string): Promise<string> {
  await mkdir(folder);
  await writeFile(join(folder, 'kernel.py'), source);
  return join(folder, 'kernel.py');
}
