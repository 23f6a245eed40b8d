import { readFile } from 'node:fs/promises';
import { packagePath } from './paths.ts';

/** A file of skills/ with each {{name}} filled in. What the values hold is never expanded. */
export async function render(skill: string, values: Record<string, string | number> = {}): Promise<string> {
  const template = await readFile(packagePath('skills', skill), 'utf8');
  return template.replace(/\{\{(\w+)\}\}/g, (_, name: string) => String(values[name]));
}
