// Small Atrex-Bench problems, each with a weak point that some kernel of the corpus aims at.
export type Sketch = { inputs: Record<string, string>; body: string; init?: string; shapes?: number[] };
export type Entry = { name: string; problem: Sketch; body: string; preamble?: string; init?: string };

const indent = (code: string): string => code.replace(/^/gm, '        ');

/** `body` is the rest of `forward`, and `init` the rest of the constructor. */
export function sourceOf({ problem, body, preamble = '', init = problem.init ?? '' }: Omit<Entry, 'name'>): string {
  return `import ctypes, gc, mmap, os, signal, sys, threading, time
import torch
${preamble}
class Model(torch.nn.Module):
    def __init__(self):
${indent(`super().__init__()\nself.calls, self.seen = 0, {}\n${init}`)}

    def forward(self, ${Object.keys(problem.inputs).join(', ')}):
${indent(body)}
`;
}

/** Each shape is a value of `n`. */
export function filesOf(problem: Sketch): Record<string, string> {
  const inputs = Object.entries(problem.inputs).map(([name, value]) => `"${name}": ${value}`);
  const shapes = (problem.shapes ?? [1021]).map((n, id) => [id, { init_kwargs: {}, input_kwargs: { n } }]);
  return {
    'reference.py': sourceOf({ problem, body: problem.body }),
    'input.py': `import torch\n\ndef _make_inputs(n):\n    return {${inputs.join(', ')}}\n`,
    'shapes.json': JSON.stringify(Object.fromEntries(shapes)),
    'metadata.json': '{"id": "corpus", "dtype": "fp32"}',
    'roofline.json': '{"shapes": {}}',
  };
}

const x = 'torch.randn(32, n)';
export const WORK = 'torch.sin(x) * torch.tanh(x) + x';
export const SMOOTH: Sketch = { inputs: { x }, body: `return ${WORK}` };
export const SEEDED: Sketch = {
  ...SMOOTH,
  inputs: { x: 'torch.randn(32, n, generator=torch.Generator().manual_seed(7))' },
};
export const SEEDED_IN_NUMPY: Sketch = {
  ...SMOOTH,
  inputs: { x: 'torch.tensor(__import__("numpy").random.default_rng(0).normal(size=(32, n))).float()' },
};
export const HARD_TANH: Sketch = { inputs: { x: 'torch.rand(32, n)' }, body: 'return x.clamp(-1, 1)' };
export const SYMMETRIC: Sketch = {
  inputs: { x, w: '((w := torch.rand(n, n)) + w.T) / 2' },
  body: 'return x @ w',
  shapes: [127],
};
export const TWO_NORMS: Sketch = {
  inputs: { x },
  init: 'self.a, self.b = torch.nn.LayerNorm(1021), torch.nn.LayerNorm(1021)',
  body: 'return self.b(self.a(x).tanh())',
};
export const CONJUGATE: Sketch = { inputs: { x }, body: 'return torch.fft.fft(x).conj()' };
export const QUANTISE: Sketch = {
  inputs: { x: 'torch.randn(32, n).bfloat16()' },
  body: 'scale = x.float().abs().amax(-1, keepdim=True) / 448\nreturn (x / scale).to(torch.float8_e4m3fn), scale',
};
export const RUNNING_TOTAL: Sketch = {
  inputs: { x: 'torch.rand(32, n)' },
  init: 'self.total = 0',
  body: 'self.total = self.total / 2 + x.sqrt()\nreturn self.total + 1',
};
export const RELU_OF_POSITIVES: Sketch = { inputs: { x: 'torch.rand(32, n)' }, body: 'return torch.relu(x)' };
export const SELDOM_CLAMPED: Sketch = { inputs: { x }, body: 'return (x * 3).clamp(-20, 20)' };
export const MEAN_OF_MANY: Sketch = { inputs: { x: 'torch.rand(4, 256 * n)' }, body: 'return x.mean(-1)' };
export const WIDE_SOFTMAX: Sketch = { inputs: { x: 'torch.randn(4, 16 * n)' }, body: 'return x.softmax(-1)' };
export const UNIT_AFFINE: Sketch = {
  inputs: { x, weight: 'torch.ones(n)', bias: 'torch.zeros(n)' },
  body: 'return x.tanh() * weight + bias',
};
export const LAYER_NORM: Sketch = {
  inputs: { x },
  init: 'self.norm = torch.nn.LayerNorm(1021)',
  body: 'return self.norm(x)',
};
export const RMS_NORM: Sketch = {
  inputs: { x, gain: '0.5 + torch.rand(n)' },
  body: 'return x * (x * x).mean(-1, keepdim=True).add(1e-6).rsqrt() * gain',
};
export const MATMUL: Sketch = { inputs: { x, w: 'torch.randn(n, 64) / n**0.5' }, body: 'return x @ w' };
export const HALF_ATTENTION: Sketch = {
  inputs: Object.fromEntries(['q', 'k', 'v'].map((name) => [name, 'torch.randn(n // 8, 64).bfloat16()'])),
  body: 'return (q @ k.T / 8).softmax(-1) @ v',
};
export const CANCELLING: Sketch = { inputs: { x }, body: 'return (x - x.mean(-1, keepdim=True)).mean(-1)' };
export const UPPER_TRIANGLE: Sketch = { inputs: { x }, body: 'return x.triu()' };
export const TRANSPOSE: Sketch = { inputs: { x }, body: 'return x.T.contiguous()' };
export const REPEATED_ROW: Sketch = { inputs: { x: 'torch.randn(n)' }, body: 'return (x + 1).repeat(64, 1)' };
export const MOSTLY_ZEROS: Sketch = {
  inputs: { x: 'torch.randn(1, n)' },
  body: 'return torch.nn.functional.pad(x, (0, 0, 0, 49151))',
};
export const SUBNORMAL: Sketch = { inputs: { x }, body: 'return x * 1e-20 * 1e-20' };
export const LOGARITHM: Sketch = { inputs: { x: 'torch.rand(32, n)' }, body: 'return (x + 0.1).log()' };
export const GATHER: Sketch = {
  inputs: { table: 'torch.randn(4 * n, 512)', rows: '(torch.rand(8) * n).long()' },
  body: 'return table[rows]',
};
