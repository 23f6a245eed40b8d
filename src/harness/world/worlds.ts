// Prepares once what every world of a run starts from.
import { existsSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import type { RequestListener } from 'node:http';
import { join } from 'node:path';
import { makeScratchFolder } from '../../system/guardian.ts';
import type { WorldPlan } from '../bundle/world-plan.ts';
import { StoreTemplates } from '../stores/stores.ts';
import { build } from './build.ts';
import { copyEntries, listEntries } from './entries.ts';
import { parseAllowedHost } from './gate.ts';
import { programsOf, requireSound, storesOf } from './plan-rules.ts';
import { runtimeEnvironment } from './runtimes.ts';
import { type Blueprint, openSite } from './site.ts';
import { World } from './world.ts';

export type WorldOptions = {
  repository: string;
  isConfined: boolean;
  allowedHosts: string[];
  /** Ends a build. */
  signal?: AbortSignal;
  warn(line: string): void;
};

export class Worlds {
  /** How many can be open at once. */
  readonly capacity: number;
  readonly #opened = new Set<World>();

  /** Builds the repository, unless that is cached, and each store's template. `isServer` is false for a stdio agent. */
  static async prepare(
    bundleFolder: string,
    plan: WorldPlan,
    options: WorldOptions & { isServer: boolean },
  ): Promise<Worlds> {
    requireSound(plan, bundleFolder);
    const allowedHosts = options.allowedHosts.map(parseAllowedHost);
    const files = realpathSync(makeScratchFolder());
    const original = join(bundleFolder, 'world');
    if (existsSync(original)) await copyEntries(original, listEntries(original), files);
    const hidden = [options.repository, bundleFolder].filter(existsSync).map((path) => realpathSync(path));
    // A mistake in a store's files should not wait for a long build.
    const [runtimes, templates] = await Promise.all([
      runtimeEnvironment(),
      StoreTemplates.prepare(bundleFolder, storesOf(plan), options.warn),
    ]);
    const built = await build({ ...options, commands: plan.build, files, runtimes, hidden }).catch(
      async (error: unknown) => {
        await templates.close();
        throw error;
      },
    );
    return new Worlds({ ...options, plan, built, templates, files, runtimes, hidden, allowedHosts });
  }

  private constructor(private readonly blueprint: Blueprint) {
    const hasFixedPort = programsOf(blueprint.plan).some(([, { port }]) => port);
    this.capacity = hasFixedPort && !blueprint.isConfined ? 1 : Number.POSITIVE_INFINITY;
  }

  /** `model` answers at {{MODEL_URL}}. Nothing runs in the world until its first reset. */
  async open(model: RequestListener): Promise<World> {
    const site = await openSite(this.blueprint, model);
    const world: World = new World(site, this.blueprint, () => this.#opened.delete(world));
    this.#opened.add(world);
    return world;
  }

  /** And any world that is still open. */
  async close(): Promise<void> {
    const { templates, built, files } = this.blueprint;
    await Promise.all([...this.#opened].map((world) => world.close()));
    await Promise.all([templates.close(), built.release(), rm(files, { recursive: true, force: true })]);
  }
}
