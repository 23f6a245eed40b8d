// Starts the Python half of a local device, and learns what it runs on.
import { cpus, totalmem } from 'node:os';
import { z } from 'zod';
import { makeScratchFolder } from '../system/guardian.ts';
import { findSystemTool } from '../system/setup/system-tools.ts';
import { CONFINED_FOLDER, type Confinement, findConfinement } from './confinement.ts';
import { DeviceFacts } from './device.ts';
import { driverEnvironment, kernelEnvironment } from './environment.ts';
import { ForkServer } from './fork-server.ts';

const MAX_RANKS = 64;

export type DriverOptions = {
  python: string;
  kind: DeviceFacts['kind'];
  threads: number;
  /** Folders that a kernel must not see. */
  hidden?: string[];
};

export type Ready = { facts: DeviceFacts; confinement: Confinement };

export class Driver {
  readonly environment: Record<string, string>;
  readonly server: ForkServer;
  readonly ready: Promise<Ready>;

  constructor(private readonly options: DriverOptions) {
    this.environment = driverEnvironment(options.python, options.kind, options.threads);
    this.server = new ForkServer(options.python, this.environment);
    this.ready = this.#prepare();
    // Whoever needs it will hear of the failure.
    this.ready.catch(() => {});
  }

  async #prepare(): Promise<Ready> {
    const { python, kind, threads, hidden = [] } = this.options;
    const [confinement, compiler] = await Promise.all([
      findConfinement({ python, kind, hidden, environment: this.environment }),
      findSystemTool('cc'),
    ]);
    const memoryBytes = Math.min(totalmem(), process.constrainedMemory() || Infinity);
    await this.server.configure({
      kind,
      threads,
      memory_bytes: memoryBytes,
      scratch: makeScratchFolder(),
      confinement: confinement.command,
      confined_folder: CONFINED_FOLDER,
      environment: kernelEnvironment('{folder}'),
    });
    const described = await this.server.request(
      'describe',
      {},
      z.looseObject(DeviceFacts.pick({ versions: true }).shape),
    );
    const host = { kind, threads, name: cpus()[0]?.model ?? 'unknown', count: MAX_RANKS, memoryBytes };
    const versions = { ...described.versions, ...(compiler && { cc: compiler.version }) };
    return {
      confinement,
      facts: DeviceFacts.parse({ ...host, ...described, versions, confined: confinement.command.length > 0 }),
    };
  }
}
