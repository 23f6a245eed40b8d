import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Bus } from '../../bus/bus.ts';
import { randomHex } from '../../system/digest.ts';
import { InputError } from '../../system/errors.ts';
import { RunFolder } from '../run-folder.ts';

const RUN_KEY = 'harness';
type Stored = { format: 1; run: string };

/** The `--out` of the commands that write a bundle. */
export class AuthorFolder extends RunFolder {
  readonly bundle = join(this.path, 'bundle');

  constructor(path: string) {
    super(path, 'harness run');
  }

  /** Becomes its controller, and names its run if it is new. */
  async begin(): Promise<{ bus: Bus; run: string }> {
    if (existsSync(join(this.path, 'contract.json')))
      throw new InputError(`--out ${this.path} is a bundle; give a folder that has it inside, as bundle/`);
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
