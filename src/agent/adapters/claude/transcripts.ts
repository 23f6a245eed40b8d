import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join, relative } from 'node:path';

/** A conversation stays under the name of the folder that it began in, wherever it is resumed. */
export async function transcriptsOf(root: string, conversation: string): Promise<string[]> {
  const stems = (await readdir(root)).map((project) => join(project, conversation));
  const stem = stems.find((each) => existsSync(join(root, `${each}.jsonl`)));
  if (!stem) return [];
  // Its subagents, and tool results that were too long to be sent.
  const beside = await readdir(join(root, stem), { recursive: true, withFileTypes: true }).catch(() => []);
  const files = beside.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  return [`${stem}.jsonl`, ...files.map((path) => relative(root, path))];
}
