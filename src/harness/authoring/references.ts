// What a stage may read on demand. Its prompt has only each one's name and description.
import { readdir, readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { InputError, messageOf } from '../../system/errors.ts';
import { decodeText, validate } from '../../system/files.ts';
import { packagePath } from '../../system/paths.ts';
import type { Role } from './brief.ts';

const FRONT_MATTER = /^---\r?\n(.*?)\r?\n---[^\S\n]*\n/s;
const Described = z.object({ description: z.string().trim().min(1) });

/** `path` is within Assay's own folder. */
export type Reference = { name: string; description: string; path: string };

export async function bodyOf(path: string, root = packagePath()): Promise<string> {
  return decodeText(await readFile(join(root, path)))
    .replace(FRONT_MATTER, '')
    .trim();
}

/** The stage's own references, and then the manual's pages on a bundle's formats. */
export async function catalogueFor(role: Role, root = packagePath()): Promise<Reference[]> {
  const own = (await pagesIn(root, `skills/harness/${role}/references`)).map(({ path, text }) => ({
    name: basename(path, '.md'),
    description: descriptionIn(path, text),
    path,
  }));
  const formats = (await pagesIn(root, 'docs/harness')).map(({ path, text }) => ({
    name: `formats/${basename(path, '.md')}`,
    description: `The manual's page "${/^# (.*)/m.exec(text)?.[1]}"`,
    path,
  }));
  return [...own, ...formats];
}

async function pagesIn(root: string, folder: string): Promise<{ path: string; text: string }[]> {
  const names = await readdir(join(root, folder)).catch(() => []);
  const paths = names.filter((name) => /^[^.].*\.md$/.test(name)).map((name) => join(folder, name));
  return Promise.all(paths.sort().map(async (path) => ({ path, text: decodeText(await readFile(join(root, path))) })));
}

function descriptionIn(path: string, text: string): string {
  try {
    const { description } = validate(parse(FRONT_MATTER.exec(text)?.[1] ?? '') ?? {}, 'it lacks a field', Described);
    return description.replace(/\s+/g, ' ');
  } catch (error) {
    throw new InputError(`the front matter of ${path} cannot be used: ${messageOf(error)}`);
  }
}
