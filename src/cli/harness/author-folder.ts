import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Bus } from '../../bus/bus.ts';
import { randomHex } from '../../system/digest.ts';
import { InputError } from '../../system/errors.ts';
import { isWithin } from '../../system/files.ts';
import { follow } from '../../system/mounts.ts';
import { RunFolder } from '../run-folder.ts';

const OURS = /^(bundle|checkpoints|results|environment-refusal\.json|\..*|README\.md)$/;
const RUN_KEY = 'harness';
type Stored = { format: 1; run: string };

/** The `--out` of the commands that write a bundle. */
export class AuthorFolder extends RunFolder {
  readonly bundle = join(this.path, 'bundle');
  readonly results = join(this.path, 'results');

  constructor(path: string) {
    super(path, 'harness run');
  }

  /** A folder with a store in it is left out of the repository's copy, so it must hold nothing of the agent's. */
  async requireFreeOrOurs(repository: string): Promise<void> {
    const real = follow(this.path);
    if (real === repository || isWithin(real, repository))
      throw new InputError('--out may not be the repository, or hold it; give it a folder of its own');
    const foreign = !this.exists && (await readdir(this.path).catch(() => [])).find((name) => !OURS.test(name));
    if (foreign)
      throw new InputError(
        `--out ${this.path} already holds ${foreign}; give a new folder, or one with only a bundle/`,
      );
  }

  /** Becomes its controller, and names its run if it is new. */
  async begin(): Promise<{ bus: Bus; run: string }> {
    const bus = await this.control();
    const { run } = await bus.store.create<Stored>(RUN_KEY, { format: 1, run: `harness-${randomHex(8)}` });
    return { bus, run };
  }

  async visit<T>(use: (bus: Bus, run: string) => Promise<T>): Promise<T> {
    const none = new InputError(`there is no harness run in ${this.path}`);
    if (!this.exists) throw none;
    return this.join(async (bus) => {
      const stored = await bus.store.get<Stored>(RUN_KEY);
      if (!stored) throw none;
      return use(bus, stored.run);
    });
  }
}
