import { stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { z } from 'zod';
import { InputError } from '../system/errors.ts';
import { decodeText, parseJson, readInputFile } from '../system/files.ts';

const FILES = ['reference.py', 'input.py', 'shapes.json'] as const;

const Arguments = z.record(z.string(), z.unknown());
const Shapes = z
  .record(z.string(), z.object({ init_kwargs: Arguments.nullish(), input_kwargs: Arguments }))
  .refine((shapes) => Object.keys(shapes).length > 0, 'it holds no shapes');

export type Problem = {
  name: string;
  files: Record<(typeof FILES)[number], string>;
  /** The ids of the shapes that count. */
  shapes: string[];
};

/** Reads an Atrex-Bench operator folder, narrowed to `shapeIds` if there are any. */
export async function loadProblem(folder: string, shapeIds: string[] = []): Promise<Problem> {
  const found = await stat(folder).catch(() => null);
  if (!found) throw new InputError(`the problem folder ${folder} does not exist`);
  if (!found.isDirectory()) throw new InputError(`${folder} is not a folder with ${FILES.join(', ')}`);

  const files = {} as Problem['files'];
  for (const name of FILES) files[name] = decodeText(await readInputFile(join(folder, name), "the problem's file"));
  const shapes = Object.keys(parseJson(files['shapes.json'], join(folder, 'shapes.json'), Shapes));
  return { name: basename(resolve(folder)), files, shapes: selectShapes(shapes, shapeIds) };
}

export function selectShapes(known: string[], wanted: string[]): string[] {
  const unknown = wanted.find((id) => !known.includes(id));
  if (unknown !== undefined) throw new InputError(`there is no shape "${unknown}"; the ids are ${known.join(', ')}`);
  return wanted.length ? known.filter((id) => wanted.includes(id)) : known;
}

/** The reference, as a kernel. */
export function referenceOf(problem: Problem): Uint8Array {
  return Buffer.from(problem.files['reference.py']);
}
