import { basename } from 'node:path';
import { InputError } from '../../system/errors.ts';
import { type Format, readText, selectShapes } from './format.ts';

const REQUIRED = ['Model', 'get_inputs', 'get_init_inputs'];

export const kernelBench: Format = {
  async load(path, shapeIds) {
    const source = await readText(path);
    const missing = REQUIRED.filter((name) => !new RegExp(`\\b${name}\\b`).test(source));
    if (missing.length) {
      throw new InputError(
        `${path} is not a KernelBench problem: it does not define ${missing.join(' or ')}. For the other formats, name the folder`,
      );
    }
    return {
      format: 'kernelbench',
      name: basename(path, '.py'),
      files: { 'reference.py': source },
      attachments: {},
      ranks: 1,
      shapes: selectShapes(['0'], shapeIds),
      tolerances: { 0: { atol: 1e-4, rtol: 1e-4, halfPrecision: 1e-2, matchedRatio: 1, errorCap: null } },
      rooflines: {},
    };
  },

  withOverrides() {
    throw new InputError(
      'a KernelBench problem takes no other inputs or shapes: its one shape is written into reference.py',
    );
  },

  convention() {
    return [
      '`kernel.py` defines `class ModelNew` with the signatures of `Model` in `reference.py`; without one, its `Model` is used.',
      "It is built as `ModelNew(*get_init_inputs())` from the reference's seed, so create parameters in the same order.",
      'It stays in training mode, and is called under `torch.no_grad` with the values of `get_inputs()`, by position.',
    ].join(' ');
  },
};
