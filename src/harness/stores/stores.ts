// A world's stores, seen as one.
import { InputError } from '../../system/errors.ts';
import type { Edit } from '../bundle/scenario.ts';
import type { StorePlan } from '../bundle/world-plan.ts';
import type { Snapshot } from '../evidence.ts';
import { Fault } from '../fault.ts';
import { aimedAt, badEdit, collectionOf } from './edits.ts';
import type { Store, StorePlace, Template } from './kind.ts';
import { isRegistered, loadKind } from './kinds.ts';
import { readSeed } from './seeds.ts';

export type { StorePlace };

export class StoreTemplates {
  readonly #templates = new Map<string, Template>();

  /** `unobserved` names the stores of an unregistered kind, about which no snapshot says anything. */
  private constructor(readonly unobserved: string[]) {}

  static async prepare(
    bundleFolder: string,
    plans: Record<string, StorePlan>,
    warn: (line: string) => void,
  ): Promise<StoreTemplates> {
    const entries = Object.entries(plans);
    const all = new StoreTemplates(entries.flatMap(([name, { kind }]) => (isRegistered(kind) ? [] : name)));
    try {
      for (const [name, { kind, files, path, ignore }] of entries) {
        const prepare = await loadKind(kind);
        const template = await about(name, async () =>
          prepare({
            name,
            path,
            files: await Promise.all(files.map((file) => readSeed(bundleFolder, file))),
            isIgnored: (collection) => ignore.includes(collection) || ignore.includes(`${name}.${collection}`),
            warn: (line) => warn(`store "${name}": ${line}`),
          }),
        );
        all.#templates.set(name, template);
      }
    } catch (error) {
      await all.close();
      throw error;
    }
    return all;
  }

  async open(place: StorePlace): Promise<Stores> {
    const opened = new Map<string, Store>();
    try {
      for (const [name, template] of this.#templates) opened.set(name, await about(name, () => template.open(place)));
    } catch (error) {
      await new Stores(opened).close();
      throw error;
    }
    return new Stores(opened);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#templates.values()].map((template) => template.close()));
    this.#templates.clear();
  }
}

export class Stores {
  /** A file's path or a connection URL for each. They stay the same across resets. */
  readonly addresses: Record<string, string>;
  #latest: Promise<unknown> = Promise.resolve();

  constructor(private readonly stores: Map<string, Store>) {
    this.addresses = Object.fromEntries([...stores].map(([name, { address }]) => [name, address]));
  }

  /** Returns to the checkpoint, or with `isFresh` or none to the templates. The agent may hold connections open. */
  async reset({ isFresh = false } = {}): Promise<void> {
    await this.#each((store) => store.reset(isFresh));
  }

  /** Keeps what programs did as they started, for programs that will not start again. */
  async checkpoint(): Promise<void> {
    await this.#each((store) => store.checkpoint());
  }

  async apply(edits: Edit[]): Promise<void> {
    const routed = edits.map((edit) => this.#route(edit));
    await this.#each(async (store, name) => {
      const own = routed.filter((each) => each.name === name).map(({ edit }) => edit);
      if (own.length) await store.apply(own);
    });
  }

  /** Without the ignored collections. Snapshots share what has not changed, so none may be modified. */
  async snapshot(): Promise<Snapshot> {
    const parts = await this.#each(async (store, name) =>
      Object.entries(await store.snapshot()).map(([own, rows]) => [
        this.stores.size > 1 ? `${name}.${own}` : own,
        rows,
      ]),
    );
    return Object.fromEntries(parts.flat());
  }

  async close(): Promise<void> {
    await Promise.all([...this.stores.values()].map((store) => store.close()));
  }

  #route(edit: Edit): { name: string; edit: Edit } {
    if ('set' in edit && Object.keys(edit.set).length === 0) throw badEdit(edit, 'nothing is set');
    const [names, collection] = [[...this.stores.keys()], collectionOf(edit)];
    if (names.length === 1) return { name: names[0] as string, edit };
    const name = names.find((each) => collection.startsWith(`${each}.`));
    if (name) return { name, edit: aimedAt(collection.slice(name.length + 1), edit) };
    const hint = names.length
      ? `begin it with a store's name and a dot: ${names.join(', ')}`
      : 'the world has no store';
    throw badEdit(edit, `there is no collection "${collection}" (${hint})`);
  }

  /** Calls take turns, since a store has one connection. */
  #each<T>(act: (store: Store, name: string) => Promise<T>): Promise<T[]> {
    const results = this.#latest.then(async () => {
      const each: T[] = [];
      for (const [name, store] of this.stores) each.push(await about(name, () => act(store, name)));
      return each;
    });
    this.#latest = results.catch(() => {});
    return results;
  }
}

/** Names the store in an error. */
function about<T>(name: string, act: () => Promise<T>): Promise<T> {
  return act().catch((error: unknown) => {
    if (error instanceof InputError) throw new InputError(`store "${name}": ${error.message}`);
    if (!(error instanceof Fault)) throw error;
    throw new Fault(error.failure.owner, error.failure.code, `store "${name}": ${error.message}`);
  });
}
