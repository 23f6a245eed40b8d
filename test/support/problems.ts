// A problem whose kernels take as long as they are told to, so that no test depends on how fast the machine is.
export const SPIN = `
import time
import torch

def spin(microseconds):
    until = time.perf_counter() + microseconds / 1e6
    while time.perf_counter() < until:
        pass
`;

/** `body` is the rest of `forward(self, x)`. */
export function kernel(body: string, preamble = '') {
  const indented = body.replace(/^/gm, '        ');
  return `${SPIN}\n${preamble}\nclass Model(torch.nn.Module):\n    def forward(self, x):\n${indented}\n`;
}

export const taking = (microseconds: number) => kernel(`spin(${microseconds})\nreturn x * 2 + 1`);

export const TUNABLE = kernel('spin(DELAY)\nreturn x * 2 + 1', 'DELAY = 700  # tune: 700, 300, 500');

export const PROBLEM = {
  'reference.py': taking(1500),
  'input.py': "import torch\n\ndef _make_inputs(n):\n    return {'x': torch.randn(n, device='cuda')}\n",
  'shapes.json': JSON.stringify({ 0: { init_kwargs: null, input_kwargs: { n: 257 } } }),
};

export const TWO_SHAPES = JSON.stringify({ a: { input_kwargs: { n: 257 } }, b: { input_kwargs: { n: 1000 } } });
