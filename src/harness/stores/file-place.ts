import { relative, resolve } from 'node:path';
import { InputError } from '../../system/errors.ts';
import { isWithin } from '../../system/files.ts';
import { Folder } from '../../system/folder.ts';
import type { StorePlace, StoreRecipe } from './kind.ts';

/** `path` is within `root`, all of which the agent may change. `address` is the two together. */
export type FilePlace = { root: Folder; path: string; address: string };

export async function placeFile({ name, path }: StoreRecipe, place: StorePlace, extension: string): Promise<FilePlace> {
  const root = await Folder.at(path === undefined ? place.folder : place.repository);
  const address = resolve(root.path, path ?? name + extension);
  if (!isWithin(root.path, address)) throw new InputError(`its path ${path} is not within the repository`);
  return { root, path: relative(root.path, address), address };
}
