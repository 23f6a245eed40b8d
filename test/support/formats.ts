// Small problems in each format.
import { join } from 'node:path';
import { tempFolder } from './folders.ts';

const indent = (body: string, spaces: number) => body.replace(/^/gm, ' '.repeat(spaces));

export function model(parameters: string, body: string, { name = 'Model', init = '', built = '' } = {}) {
  return `import torch

class ${name}(torch.nn.Module):
    def __init__(self, ${built}):
        super().__init__()
${indent(init, 8)}

    def forward(self, ${parameters}):
${indent(body, 8)}
`;
}

export const run = (parameters: string, body: string, name = 'run') =>
  `import torch\n\ndef ${name}(${parameters}):\n${indent(body, 4)}\n`;

export const generator = (body: string) => run('n', body, '_make_inputs');

export const ATREX = {
  'reference.py': model('x', 'return x * 2 + 1'),
  'input.py': generator("return {'x': torch.randn(n, device='cuda')}"),
  'shapes.json': JSON.stringify({ 0: { input_kwargs: { n: 300 } }, 7: { input_kwargs: { n: 500 } } }, null, 2),
};

export const atrexFolder = (files = {}) => tempFolder({ ...ATREX, ...files });

export const tensor = (shape: string[] | null, dtype = 'float32', description?: string) => ({
  shape,
  dtype,
  description,
});

export const DEFINITION = {
  name: 'scale',
  axes: { rows: { type: 'var' }, width: { type: 'const', value: 50 } },
  inputs: { x: tensor(['rows', 'width']), factor: tensor(null) },
  outputs: { y: tensor(['rows', 'width']) },
  reference: run('x, factor', 'return x * factor + 1'),
};

export const WORKLOAD = {
  uuid: 'small',
  axes: { rows: 20 },
  inputs: { x: { type: 'random' }, factor: { type: 'scalar', value: 2.5 } },
};

/** Each workload is given by how it differs from WORKLOAD. */
export const workloadLines = (...workloads: object[]) =>
  workloads.map((workload) => `${JSON.stringify({ ...WORKLOAD, ...workload })}\n`).join('');

export function solFolder(definition = {}, workloads: object[] = [{}], files = {}) {
  return tempFolder({
    'definition.json': JSON.stringify({ ...DEFINITION, ...definition }, null, 2),
    'workload.jsonl': workloadLines(...workloads),
    ...files,
  });
}

/** A source whose content is null is given by path only. */
export function solutionFile(sources: Record<string, string | null>, spec = {}, files = {}) {
  const solution = {
    name: 'mine',
    definition: 'scale',
    author: 'test',
    spec: { languages: ['pytorch'], target_hardware: ['LOCAL'], entry_point: 'kernel.py::run', ...spec },
    sources: Object.entries(sources).map(([path, content]) => ({ path, ...(content !== null && { content }) })),
  };
  return join(tempFolder({ 'solution.json': JSON.stringify(solution), ...files }), 'solution.json');
}

export function safetensors(tensors: Record<string, { dtype: string; shape: number[]; data: ArrayBufferView }>) {
  let end = 0;
  const entries = Object.entries(tensors).map(([key, { dtype, shape, data }]) => {
    end += data.byteLength;
    return [key, { dtype, shape, data_offsets: [end - data.byteLength, end] }];
  });
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const parts = [BigUint64Array.of(BigInt(header.length)), header, ...Object.values(tensors).map(({ data }) => data)];
  return Buffer.concat(parts.map((part) => Buffer.from(part.buffer, part.byteOffset, part.byteLength)));
}

export function kernelBenchFile(reference: string, inputs = '[torch.rand(30, 16)]', initInputs = '[]') {
  const source = `${reference}\ndef get_inputs():\n    return ${inputs}\n\ndef get_init_inputs():\n    return ${initInputs}\n`;
  return join(tempFolder({ '3_Small_Net.py': source }), '3_Small_Net.py');
}
