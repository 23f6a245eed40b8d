import { pathToFileURL } from 'node:url';
import { InputError, messageOf } from '../system/errors.ts';
import { scripted } from './model/scripted.ts';
import type { Source } from './model/source.ts';

/** The operator names it, so unlike a bundle's code it runs in this process. */
export async function loadModelScript(path: string): Promise<Source> {
  const module = await import(pathToFileURL(path).href).catch((error: unknown) => {
    throw new InputError(`the model script ${path} cannot be loaded: ${messageOf(error)}`);
  });
  if (typeof module.default !== 'function')
    throw new InputError(`the model script ${path} must export a function as its default`);
  return scripted(module.default);
}
