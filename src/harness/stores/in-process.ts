// State that an agent or a stand-in loads from a JSON file, and saves there.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { InputError, messageOf } from '../../system/errors.ts';
import { decodeText } from '../../system/files.ts';
import type { Edit } from '../bundle/scenario.ts';
import type { Snapshot } from '../evidence.ts';
import { Fault } from '../fault.ts';
import { type FilePlace, placeFile } from './file-place.ts';
import { collectionsOf, editState, mergeStates } from './json-state.ts';
import { type Kind, MAX_ROWS, MAX_STORE_BYTES, type Store, type StoreRecipe, tooLarge, unreadable } from './kind.ts';
import { loading, parseSeed } from './seeds.ts';

/** Waits between readings of a file that may be half saved. */
const RETRY_MS = [5, 20, 100];

type State = { text: string; snapshot: Snapshot };

export const inProcess: Kind = async (recipe) => {
  const shape = z.custom((value) => typeof value === 'object' && value !== null, 'must be an object or a list');
  for (const file of recipe.files) parseSeed(file, shape);
  const template = await loading('its files', () =>
    stateOf(mergeStates(recipe.files.map(({ bytes }) => decodeText(bytes))), recipe),
  );
  return {
    async open(place) {
      const store = new JsonStore(recipe, await placeFile(recipe, place, '.json'), template);
      await store.reset(true);
      return store;
    },
    async close() {},
  };
};

function stateOf(text: string, { name, isIgnored }: StoreRecipe): State {
  const collections = collectionsOf(text, name).filter(([collection]) => !isIgnored(collection));
  if (collections.reduce((sum, [, { rows }]) => sum + rows.length, 0) > MAX_ROWS) throw tooLarge();
  return { text, snapshot: Object.fromEntries(collections) };
}

class JsonStore implements Store {
  readonly address: string;
  #baseline: State;
  #known: State;

  constructor(
    private readonly recipe: StoreRecipe,
    private readonly file: FilePlace,
    private readonly template: State,
  ) {
    this.address = file.address;
    this.#baseline = this.#known = template;
  }

  async reset(isFresh: boolean): Promise<void> {
    if (isFresh) this.#baseline = this.template;
    this.#known = this.#baseline;
    await this.file.root.impose({ [this.file.path]: this.#baseline.text });
  }

  async checkpoint(): Promise<void> {
    this.#baseline = await this.#load();
  }

  async apply(edits: Edit[]): Promise<void> {
    await this.file.root.impose({ [this.file.path]: editState((await this.#load()).text, this.recipe.name, edits) });
  }

  async snapshot(): Promise<Snapshot> {
    return (await this.#load()).snapshot;
  }

  async close(): Promise<void> {}

  async #load(attempt = 0): Promise<State> {
    try {
      const text = await this.#read();
      if (text !== this.#known.text) this.#known = stateOf(text, this.recipe);
      return this.#known;
    } catch (error) {
      if (error instanceof Fault) throw error;
      if (attempt === RETRY_MS.length)
        throw unreadable(error instanceof InputError ? error.message : `it is not valid JSON: ${messageOf(error)}`);
      await sleep(RETRY_MS[attempt]);
      return this.#load(attempt + 1);
    }
  }

  #read(): Promise<string> {
    return this.file.root.reading(this.file.path, async (file) => {
      const { size, nlink } = await file.stat();
      if (nlink > 1) throw unreadable(`${this.file.path} is a link`);
      if (size > MAX_STORE_BYTES) throw tooLarge();
      return decodeText(await file.readFile());
    });
  }
}
