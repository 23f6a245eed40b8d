import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { digestOf } from '../system/digest.ts';
import { InputError } from '../system/errors.ts';
import { readJsonFile, replaceFile } from '../system/files.ts';
import { makeScratchFolder } from '../system/guardian.ts';
import { cachePath } from '../system/paths.ts';
import type { Bench, BenchSetup } from './bench.ts';
import { type Command, type Device, type DeviceFacts, type Executed, Peak } from './device.ts';
import { lockDevice } from './device-lock.ts';
import { Driver, type DriverOptions, type Ready } from './driver.ts';
import { openLocalBench } from './local-bench.ts';
import { runCommand } from './local-command.ts';

type Turn = Ready & { driver: Driver; folder: string };

/** This machine's CPU, or its GPUs. */
export class LocalDevice implements Device {
  #driver: Driver | null;

  constructor(private readonly options: DriverOptions) {
    if (options.threads > availableParallelism()) {
      throw new InputError(`--threads ${options.threads} is more than the ${availableParallelism()} cores available`);
    }
    this.#driver = new Driver(options);
  }

  async facts(): Promise<DeviceFacts> {
    return (await this.#start()).facts;
  }

  async peak(signal: AbortSignal): Promise<Peak> {
    const path = cachePath('peaks', `${digestOf(JSON.stringify(await this.facts()))}.json`);
    const measure = (): Promise<Peak> =>
      this.#asJob(signal, async ({ driver }) => {
        const peak = await driver.server.request('peak', {}, Peak);
        await replaceFile(path, JSON.stringify(peak));
        return peak;
      });
    return readJsonFile(path, 'the peak', Peak).catch(measure);
  }

  withBench<T>(setup: BenchSetup, signal: AbortSignal, use: (bench: Bench) => Promise<T>): Promise<T> {
    return this.#asJob(signal, async ({ driver, facts, folder }) => {
      const { ranks } = setup.problem;
      if (ranks > facts.count) throw new InputError(`the problem needs ${ranks} GPUs, and there are ${facts.count}`);
      return use(await openLocalBench(driver.server, facts, setup, folder));
    });
  }

  execute(command: Command, signal: AbortSignal): Promise<Executed> {
    return this.#alone(signal, ({ driver: { environment }, confinement, folder }) =>
      runCommand(command, { folder, confinement: confinement.command, environment }, signal),
    );
  }

  async close(): Promise<void> {
    await this.#driver?.server.kill();
    this.#driver = null;
  }

  async #start(): Promise<Omit<Turn, 'folder'>> {
    this.#driver ??= new Driver(this.options);
    const driver = this.#driver;
    return { driver, ...(await driver.ready.catch((error: unknown) => this.#discard(driver, error))) };
  }

  async #alone<T>(signal: AbortSignal, use: (turn: Turn) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    await this.#start();
    const lock = await lockDevice(this.options.kind, signal);
    const folder = makeScratchFolder();
    try {
      // A new campaign's folder is made after the driver has started, and must then be covered.
      if ((await this.#start()).confinement.uncovered.some(existsSync)) await this.close();
      return await use({ ...(await this.#start()), folder });
    } finally {
      lock.release();
      await rm(folder, { recursive: true, force: true }).catch(() => {});
    }
  }

  /** Uses up the referee that is waiting. */
  #asJob<T>(signal: AbortSignal, use: (turn: Turn) => Promise<T>): Promise<T> {
    return this.#alone(signal, async (turn) => {
      const { driver } = turn;
      const abandon = (): void => void driver.server.kill();
      signal.addEventListener('abort', abandon);
      try {
        signal.throwIfAborted();
        const result = await use(turn);
        await driver.server.endJob();
        return result;
      } catch (error) {
        if (!(error instanceof InputError)) return await this.#discard(driver, error);
        await driver.server.endJob();
        throw error;
      } finally {
        signal.removeEventListener('abort', abandon);
        if (signal.aborted) this.#driver = null;
      }
    });
  }

  /** A job that broke off leaves the driver in an unknown state, so the next job gets a new one. */
  async #discard(driver: Driver, error: unknown): Promise<never> {
    if (this.#driver === driver) this.#driver = null;
    await driver.server.kill();
    throw error;
  }
}
