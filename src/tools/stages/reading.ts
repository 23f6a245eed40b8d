// Reading, for Agents that have no tools of their own. It is the same for every CLI, and leads nowhere else.
import type { Dirent } from 'node:fs';
import { readdir, realpath } from 'node:fs/promises';
import { join, normalize, resolve } from 'node:path';
import { z } from 'zod';
import { bodyOf, catalogueFor } from '../../harness/authoring/references.ts';
import { InputError } from '../../system/errors.ts';
import { decodeText, MAX_FILE_BYTES } from '../../system/files.ts';
import { Folder } from '../../system/folder.ts';
import type { Answer } from '../protocol.ts';
import { type StageDesk, stageTool } from './tool.ts';

/** Within what the CLIs pass on of one result. */
const MAX_CHARACTERS = 40_000;
const MAX_LINE_LENGTH = 2_000;
const MAX_EXCERPT_LENGTH = 300;
const ROOTS = ['repository', 'bundle'];
/** Entered only when a path names them. */
const BULKY = new Set(['node_modules', '.venv', 'venv', '__pycache__', 'recordings']);

const Path = z.string().describe('Begins with repository/ or bundle/');

export const listFiles = stageTool(
  'Lists the files of the repository and of the accepted bundle.',
  { path: Path.default(''), depth: z.int().min(1).default(3) },
  ({ path, depth }, desk) => page(walk(desk, path, depth), 'name a folder, or a smaller depth'),
);

export const readFile = stageTool(
  'Reads a text file of the repository or of the accepted bundle, with line numbers.',
  { path: Path, from_line: z.int().min(1).default(1), lines: z.int().min(1).default(600) },
  async ({ path, from_line, lines }, desk) => {
    const all = (await textOf(desk, path)).split('\n');
    await desk.note(`read ${path}`);
    const shown = all
      .slice(from_line - 1, from_line - 1 + lines)
      .map((line, index) => `${from_line + index}\t${clip(desk.secrets.redact(line), MAX_LINE_LENGTH)}`);
    return page([`${path} has ${all.length} lines.`, ...shown], 'go on with from_line');
  },
);

export const searchFiles = stageTool(
  'Finds the lines that hold any of some texts, in any case. They are not patterns.',
  { any_of: z.array(z.string().min(1)).min(1).max(50), path: Path.default('') },
  ({ any_of, path }, desk) => page(search(desk, path, any_of), 'search a folder, or for less'),
);

export const readReference = stageTool(
  'Reads one of the references that your prompt lists.',
  { name: z.string() },
  async ({ name }, { brief, note }) => {
    const catalogue = await catalogueFor(brief.role);
    const found = catalogue.find((reference) => reference.name === name.replace(/\.md$/, ''));
    if (!found) throw new InputError(`the references are: ${catalogue.map((each) => each.name).join(', ')}`);
    await note(`read ${found.path}`);
    return { body: await bodyOf(found.path) };
  },
);

async function locate({ studio }: StageDesk, path: string): Promise<{ folder: Folder; inner: string }> {
  const [root = '', ...rest] = normalize(path).split('/');
  if (!ROOTS.includes(root)) throw new InputError(`${path} must begin with repository/ or bundle/`);
  return {
    folder: await Folder.at(root === 'bundle' ? studio.bundle : studio.repository.folder),
    inner: join(...rest),
  };
}

async function textOf(desk: StageDesk, path: string): Promise<string> {
  const { folder, inner } = await locate(desk, path);
  return folder.reading(inner, async (file) => {
    if ((await file.stat()).size > MAX_FILE_BYTES) throw new InputError(`${path} is larger than the limit of 16 MiB`);
    const bytes = await file.readFile();
    if (bytes.includes(0)) throw new InputError(`${path} is not text`);
    return decodeText(bytes);
  });
}

/** Those nearest the top first. A folder that is not entered ends in a slash, and no link is entered. */
async function* walk(desk: StageDesk, start: string, depth: number): AsyncGenerator<string> {
  const isTop = ['.', '/'].includes(normalize(start));
  const waiting = (isTop ? ROOTS : [normalize(start)]).map((path) => ({ path, level: 1 }));
  for (const { path, level } of waiting) {
    const { folder, inner } = await locate(desk, path);
    const entries = await entriesOf(folder, inner);
    if (!entries) yield await folder.reading(inner, async () => path);
    for (const entry of entries ?? []) {
      const next = join(path, entry.name);
      if (!entry.isDirectory()) yield next;
      else if (level < depth && !BULKY.has(entry.name)) waiting.push({ path: next, level: level + 1 });
      else yield `${next}/`;
    }
  }
}

/** Null unless it is a folder, with no link on the way. */
async function entriesOf(folder: Folder, inner: string): Promise<Dirent[] | null> {
  const path = resolve(folder.path, inner);
  const isDirect = (await realpath(path).catch(() => null)) === path;
  return isDirect ? readdir(path, { withFileTypes: true }).catch(() => null) : null;
}

async function* search(desk: StageDesk, start: string, texts: string[]): AsyncGenerator<string> {
  const wanted = texts.map((text) => text.toLowerCase());
  for await (const path of walk(desk, start, Infinity)) {
    const text = await textOf(desk, path).catch((error) => (error instanceof InputError ? '' : Promise.reject(error)));
    for (const [index, line] of desk.secrets.redact(text).split('\n').entries()) {
      const lowered = line.toLowerCase();
      if (wanted.some((each) => lowered.includes(each)))
        yield `${path}:${index + 1}: ${clip(line.trim(), MAX_EXCERPT_LENGTH)}`;
    }
  }
}

async function page(lines: AsyncIterable<string> | string[], advice: string): Promise<Answer> {
  let body = '';
  for await (const line of lines) {
    if (body.length + line.length > MAX_CHARACTERS) return { body: `${body}[There is more; ${advice}.]` };
    body += `${line}\n`;
  }
  return { body: body.trimEnd() || 'Nothing was found.' };
}

function clip(line: string, length: number): string {
  return line.length > length ? `${line.slice(0, length)}[...]` : line;
}
