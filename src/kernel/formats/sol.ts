import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { codeOf, InputError } from '../../system/errors.ts';
import { parseJson } from '../../system/files.ts';
import type { Problem } from '../problem.ts';
import { cleanText, type Format, findInside, listed, readText, selectShapes } from './format.ts';
import { Definition, definitionOf, parseWorkloads, type Workload } from './sol-schema.ts';

export const sol: Format = {
  async load(folder, shapeIds) {
    const [definitionPath, workloadPath] = [join(folder, 'definition.json'), join(folder, 'workload.jsonl')];
    const definitionText = await readText(definitionPath);
    const definition = parseJson(definitionText, definitionPath, Definition);
    const { workloads, text } = parseWorkloads(await readText(workloadPath), workloadPath, definition);
    const shapes = new Set(selectShapes(sized(workloads).shapes, shapeIds));
    const chosen = workloads.filter(({ uuid }) => shapes.has(uuid));

    const attachments: Problem['attachments'] = {};
    for (const path of blobsOf(chosen)) attachments[path] = await attach(await findBlob(path, folder));
    return {
      format: 'sol',
      name: basename(resolve(folder)),
      files: {
        'reference.py': cleanText(definition.reference),
        'definition.json': definitionText,
        'workload.jsonl': text,
      },
      attachments,
      ranks: 1,
      ...sized(chosen),
      rooflines: {},
    };
  },

  withOverrides(problem, { input, shapes = '' }) {
    if (input !== undefined) {
      throw new InputError(
        'a SOL-ExecBench problem has no input.py to replace: give your own workloads as the shapes, in the form of workload.jsonl',
      );
    }
    const { workloads, text } = parseWorkloads(cleanText(shapes), 'your workloads', definitionOf(problem));
    const unknown = blobsOf(workloads).find((path) => !Object.hasOwn(problem.attachments, path));
    if (unknown) throw new InputError(`your workloads name ${unknown}, which the problem's own workloads do not use`);
    return { ...problem, files: { ...problem.files, 'workload.jsonl': text }, ...sized(workloads) };
  },

  convention(problem) {
    const definition = definitionOf(problem);
    const [inputs, outputs] = [Object.keys(definition.inputs), Object.keys(definition.outputs)];
    return [
      `\`kernel.py\` defines either \`run(${inputs.join(', ')})\`, which returns ${listed(outputs)},`,
      `or \`run(${[...inputs, ...outputs].join(', ')})\`, which must write every element of the outputs that it is handed.`,
      'The number of required parameters tells which, unless the file sets `DESTINATION_PASSING` to `True` or `False`.',
      'It is called by position, under `torch.no_grad`.',
      '`definition.json` gives the types and axes, and each line of `workload.jsonl` is a shape whose id is its `uuid`.',
    ].join(' ');
  },
};

function sized(workloads: Workload[]): Pick<Problem, 'shapes' | 'tolerances'> {
  return {
    shapes: workloads.map(({ uuid }) => uuid),
    tolerances: Object.fromEntries(workloads.map(({ uuid, tolerance }) => [uuid, tolerance])),
  };
}

function blobsOf(workloads: Workload[]): string[] {
  const sources = workloads.flatMap(({ inputs }) => Object.values(inputs));
  return [...new Set(sources.flatMap((source) => (source.type === 'safetensors' ? [source.path] : [])))];
}

/** Published paths begin with the folders that the data set was downloaded to, so leading ones may be dropped. */
async function findBlob(path: string, folder: string): Promise<string> {
  const dataSet = process.env.FLASHINFER_TRACE_DIR;
  const roots = dataSet ? [folder, dataSet] : [folder];
  const parts = path.split('/');
  for (const dropped of parts.keys()) {
    for (const root of roots) {
      const found = await findInside(root, parts.slice(dropped).join('/'));
      if (found) return found;
    }
  }
  throw new InputError(
    `the safetensors file ${path} is not in ${roots.join(' or ')}. Put it there, or set FLASHINFER_TRACE_DIR to the folder that holds it`,
  );
}

async function attach(path: string): Promise<Problem['attachments'][string]> {
  if (!(await stat(path)).isFile()) throw new InputError(`the safetensors file ${path} is not a regular file`);
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash).catch((error: unknown) => {
    throw new InputError(`the safetensors file ${path} cannot be read (${codeOf(error)})`);
  });
  return { path, digest: hash.digest('hex') };
}
