import { stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { z } from 'zod';
import type { PosedProblem } from '../device/device.ts';
import { InputError } from '../system/errors.ts';
import { decodeText, parseJson, readInputFile } from '../system/files.ts';

const FILES = ['reference.py', 'input.py', 'shapes.json'] as const;

const Arguments = z.record(z.string(), z.unknown());
const Shapes = z
  .record(z.string(), z.object({ init_kwargs: Arguments.nullish(), input_kwargs: Arguments }))
  .refine((shapes) => Object.keys(shapes).length > 0, 'it holds no shapes');

/** An element matches within `atol + rtol * |expected|`. */
export type Tolerance = {
  atol: number;
  rtol: number;
  /** Takes the place of both for outputs of 16 bits or fewer. */
  halfPrecision: number | null;
  /** The share of elements that must match. */
  matchedRatio: number;
  /** No element may be further off than this. */
  errorCap: number | null;
};

/** The least work that a shape needs, as its authors counted it. */
export type Roofline = { bytes: number; flops: Record<string, number>; bestMsByDevice: Record<string, number> };

export type Problem = PosedProblem & {
  name: string;
  /** The ids of the shapes that count. */
  shapes: string[];
  /** By shape id. */
  tolerances: Record<string, Tolerance>;
  /** By shape id, for those that have one. */
  rooflines: Record<string, Roofline>;
};

const TOLERANCE: Tolerance = { atol: 0.01, rtol: 0.05, halfPrecision: null, matchedRatio: 1, errorCap: null };

/** Reads an Atrex-Bench operator folder, narrowed to `shapeIds` if there are any. */
export async function loadProblem(folder: string, shapeIds: string[] = []): Promise<Problem> {
  const found = await stat(folder).catch(() => null);
  if (!found) throw new InputError(`the problem folder ${folder} does not exist`);
  if (!found.isDirectory()) throw new InputError(`${folder} is not a folder with ${FILES.join(', ')}`);

  const files: Problem['files'] = {};
  for (const name of FILES) files[name] = decodeText(await readInputFile(join(folder, name), "the problem's file"));
  const problem = withShapes(basename(resolve(folder)), files, join(folder, 'shapes.json'));
  return { ...problem, shapes: selectShapes(problem.shapes, shapeIds) };
}

/** The same problem with an Agent's own input generator or shapes, given as text. */
export function withOverrides(problem: Problem, { input, shapes }: { input?: string; shapes?: string }): Problem {
  const files = { ...problem.files, ...(input && { 'input.py': input }), ...(shapes && { 'shapes.json': shapes }) };
  return shapes ? withShapes(problem.name, files, 'the shapes') : { ...problem, files };
}

function withShapes(name: string, files: Problem['files'], where: string): Problem {
  const shapes = Object.keys(parseJson(files['shapes.json'] ?? '', where, Shapes));
  const tolerances = Object.fromEntries(shapes.map((shape) => [shape, TOLERANCE]));
  return { format: 'atrex', name, files, attachments: {}, ranks: 1, shapes, tolerances, rooflines: {} };
}

export function selectShapes(known: string[], wanted: string[]): string[] {
  const unknown = wanted.find((id) => !known.includes(id));
  if (unknown !== undefined) throw new InputError(`there is no shape "${unknown}"; the ids are ${known.join(', ')}`);
  return wanted.length ? known.filter((id) => wanted.includes(id)) : known;
}

/** The reference, as a kernel. */
export function referenceOf(problem: Problem): Uint8Array {
  return Buffer.from(problem.files['reference.py'] ?? '');
}

export async function readKernel(path: string, problem: Problem): Promise<Uint8Array> {
  return path === 'reference' ? referenceOf(problem) : readInputFile(path, 'the kernel');
}

/** Files that go beside a promoted kernel so that its own benchmark can take it. */
export function exportsOf(
  _problem: Problem,
  _kernel: Uint8Array,
  _helpers: Record<string, string>,
): Record<string, string> {
  return {};
}

/** For an Agent's manual: what kernel.py must define. */
export function conventionOf(_problem: Problem): string {
  return "It defines `class Model` with the reference's constructor and `forward` keywords.";
}
