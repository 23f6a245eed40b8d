// What every problem format provides, and the reading that they share.
import { realpath } from 'node:fs/promises';
import { join, relative, resolve, sep } from 'node:path';
import { InputError } from '../../system/errors.ts';
import { decodeText, readInputFile } from '../../system/files.ts';
import type { Problem } from '../problem.ts';

export type Overrides = { input?: string | undefined; shapes?: string | undefined };

export type Format = {
  load(path: string, shapeIds: string[]): Promise<Problem>;
  withOverrides(problem: Problem, overrides: Overrides): Problem;
  /** In Markdown. */
  convention(problem: Problem): string;
};

export function selectShapes(known: string[], wanted: string[]): string[] {
  const unknown = wanted.find((id) => !known.includes(id));
  if (unknown !== undefined) throw new InputError(`there is no shape "${unknown}"; the ids are ${known.join(', ')}`);
  return wanted.length ? known.filter((id) => wanted.includes(id)) : known;
}

/** So that a problem is the same problem whichever editor saved it. */
export function cleanText(text: string): string {
  return text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
}

export async function readText(path: string, what = "the problem's file"): Promise<string> {
  return cleanText(decodeText(await readInputFile(path, what)));
}

export function staysInside(path: string): boolean {
  return !path.startsWith('/') && !path.split('/').includes('..');
}

/** The real path of a file that another file names, or null if there is none. A link may not lead out of `root`. */
export async function findInside(root: string, path: string): Promise<string | null> {
  const found = await realpath(join(root, path)).catch(() => null);
  if (found && relative(await realpath(root), found).split(sep)[0] === '..') {
    throw new InputError(`${join(root, path)} is a link that leads out of ${resolve(root)}`);
  }
  return found;
}

export const listed = (names: string[]): string => names.map((name) => `\`${name}\``).join(', ');
