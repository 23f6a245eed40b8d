import { existsSync } from 'node:fs';
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import pino from 'pino';
import { ACTORS } from '../actors/definitions.ts';
import { Bus } from '../bus/bus.ts';
import { EmbeddedServer } from '../bus/embedded-server.ts';
import { type Campaign, findCampaign } from '../kernel/campaign.ts';
import { codeOf, InputError } from '../system/errors.ts';
import { type Lock, tryToLock, waitForLock } from '../system/lock.ts';
import { supplyNatsServer } from '../system/setup/nats-server.ts';
import { tell } from './terminal.ts';

/** `status` tries the lock for an instant, which must not turn a controller away. */
const LOCK_PATIENCE_MS = 500;

/** A campaign's Git workspace, with its private store inside. */
export class CampaignFolder {
  readonly path: string;
  readonly #private: string;
  #server: EmbeddedServer | null = null;
  #bus: Bus | null = null;
  #lock: Lock | null = null;

  constructor(path: string) {
    this.path = resolve(path);
    this.#private = join(this.path, '.assay');
  }

  /** `workspace` is a campaign's folder, or holds some. */
  static async findAll(workspace: string): Promise<CampaignFolder[]> {
    const itself = new CampaignFolder(workspace);
    if (itself.exists) return [itself];
    const names = await readdir(workspace).catch(() => []);
    const found = names.map((name) => new CampaignFolder(join(workspace, name))).filter(({ exists }) => exists);
    if (!found.length) throw new InputError(`there is no campaign in ${itself.path}; name its folder with --workspace`);
    return found;
  }

  static async findOne(workspace: string): Promise<CampaignFolder> {
    const all = await CampaignFolder.findAll(workspace);
    const [only, ...others] = all.length > 1 ? all.filter(({ isRunning }) => isRunning) : all;
    if (only && !others.length) return only;
    throw new InputError(`choose a campaign with --workspace:\n${all.map(({ path }) => `  ${path}`).join('\n')}`);
  }

  get exists(): boolean {
    return existsSync(this.#private);
  }

  get isRunning(): boolean {
    const lock = tryToLock(join(this.#private, 'controller.lock'));
    lock?.release();
    return lock === null;
  }

  /** Throws if the folder holds something other than a campaign, which a campaign would write over. */
  async requireFreeOrOurs(): Promise<void> {
    const names = await readdir(this.path).catch((error: unknown) => {
      if (codeOf(error) === 'ENOENT') return [];
      throw new InputError(`${this.path} cannot be used as a workspace (${codeOf(error)})`);
    });
    if (names.length && !this.exists) {
      throw new InputError(
        `${this.path} is not empty, and has no store to resume from; move it or choose another --workspace`,
      );
    }
  }

  /** Becomes the campaign's one controller, and opens its store. */
  async control(): Promise<Bus> {
    if (this.#bus) return this.#bus;
    await mkdir(this.path, { recursive: true }).catch((error: unknown) => {
      throw new InputError(`${this.path} cannot be created (${codeOf(error)})`);
    });
    await mkdir(this.#private, { recursive: true, mode: 0o700 });
    this.#lock = await waitForLock(join(this.#private, 'controller.lock'), {
      signal: AbortSignal.timeout(LOCK_PATIENCE_MS),
    }).catch(() => {
      throw new InputError(`the campaign in ${this.path} is already running; see it with "assay watch"`);
    });
    await writeFile(join(this.#private, '.gitignore'), '*\n');
    return this.#open();
  }

  /** Joins the running server, or starts one for as long as `use` takes. It never sets the campaign going. */
  async visit<T>(use: (bus: Bus, campaign: Campaign) => Promise<T>): Promise<T> {
    try {
      const bus = await this.#open();
      const campaign = await findCampaign(bus.store);
      if (!campaign) throw new InputError(`the campaign in ${this.path} has not started yet`);
      return await use(bus, campaign);
    } finally {
      await this.close();
    }
  }

  async close(): Promise<void> {
    await this.#bus?.close();
    await this.#server?.close();
    this.#lock?.release();
    this.#bus = this.#server = this.#lock = null;
  }

  async #open(): Promise<Bus> {
    const log = pino(pino.destination({ dest: join(this.#private, 'assay.log'), sync: true }));
    this.#server = new EmbeddedServer(this.#private, (await supplyNatsServer(tell)).path, log);
    this.#bus = await Bus.over(await this.#server.open(), ACTORS);
    return this.#bus;
  }
}
