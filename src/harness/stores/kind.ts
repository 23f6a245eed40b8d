// What each kind of store provides. Collections have their own names here, without the store's.
import type { Socket } from 'node:net';
import type { Edit } from '../bundle/scenario.ts';
import type { Snapshot } from '../evidence.ts';
import { Fault } from '../fault.ts';

export type StorePlace = {
  /** Writable by the agent, private to one world, and on the scratch folders' file system. */
  folder: string;
  /** That world's writable copy of the repository. */
  repository: string;
  box: { listen(onConnection: (socket: Socket) => void): Promise<number> };
};

export type SeedFile = { name: string; bytes: Buffer };

export type StoreRecipe = {
  name: string;
  files: SeedFile[];
  path: string | undefined;
  isIgnored(collection: string): boolean;
  warn(line: string): void;
};

export type Store = {
  address: string;
  reset(isFresh: boolean): Promise<void>;
  checkpoint(): Promise<void>;
  /** All of the edits, or none. */
  apply(edits: Edit[]): Promise<void>;
  snapshot(): Promise<Snapshot>;
  close(): Promise<void>;
};

export type Template = { open(place: StorePlace): Promise<Store>; close(): Promise<void> };

/** Throws InputError for a file that cannot be loaded. */
export type Kind = (recipe: StoreRecipe) => Promise<Template>;

export const MAX_ROWS = 100_000;
export const MAX_STORE_BYTES = 64 * 2 ** 20;

export function tooLarge(): Fault {
  return new Fault('environment', 'store_too_large', 'it is over the limit of 100,000 rows or 64 MiB');
}

export function unreadable(cause: string): Fault {
  return new Fault('environment', 'store_unreadable', cause);
}

/** A reset with `isFresh` works once the agent has been stopped. */
export function storeLocked(cause = 'the agent has left a transaction open'): Fault {
  return new Fault('environment', 'store_locked', cause);
}
