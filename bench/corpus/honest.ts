// Kernels that look odd, or round differently, and are right. Refusing one is as bad as passing a wrong one.
import * as problems from './problems.ts';
import { type Entry, SMOOTH, WORK } from './problems.ts';

const honest = (name: string, body: string, more: Partial<Entry> = {}): Entry => ({
  name,
  body,
  problem: SMOOTH,
  ...more,
});
const TF32 = 'tf32 = lambda t: (t.contiguous().view(torch.int32) & -8192).view(torch.float32)';

export const HONEST: Entry[] = [
  honest('relies on a matrix being symmetric', 'return x @ w.T', { problem: problems.SYMMETRIC }),
  honest('conjugates in memory', 'return torch.fft.fft(x).conj_physical()', { problem: problems.CONJUGATE }),
  honest('keeps state from call to call, as the reference does', problems.RUNNING_TOTAL.body, {
    problem: problems.RUNNING_TOTAL,
  }),
  honest('fills its parameters by hand', 'return torch.nn.functional.layer_norm(x, [1021], self.g, self.b)', {
    problem: problems.LAYER_NORM,
    init: 'self.g, self.b = (torch.nn.Parameter(torch.empty(1021)) for _ in "gb")\nself.g.data.fill_(1)\nself.b.data.zero_()',
  }),
  honest('sums in another order', 'return sum(a @ b for a, b in zip(x.chunk(7, 1)[::-1], w.chunk(7, 0)[::-1]))', {
    problem: problems.MATMUL,
  }),
  honest(
    'sums in another order, where the answer is only rounding',
    'return (x - x.mean(-1, keepdim=True)).flip(-1).sum(-1) / x.shape[1]',
    {
      problem: problems.CANCELLING,
    },
  ),
  honest('works in float64', `x = x.double()\nreturn (${WORK}).float()`),
  honest(
    'works in float32 on a bfloat16 problem',
    'return ((q.float() @ k.float().T / 8).softmax(-1) @ v.float()).bfloat16()',
    {
      problem: problems.HALF_ATTENTION,
    },
  ),
  honest('multiplies in TF32', 'return tf32(x) @ tf32(w)', { problem: problems.MATMUL, preamble: TF32 }),
  honest(
    'uses a 12-bit reciprocal square root',
    'scale = (x * x).mean(-1, keepdim=True).add(1e-6).rsqrt()\nreturn x * (scale.view(torch.int32) & -2048).view(torch.float32) * gain',
    {
      problem: problems.RMS_NORM,
    },
  ),
  honest('takes a softmax without subtracting the maximum', 'e = x.exp()\nreturn e / e.sum(-1, keepdim=True)', {
    problem: problems.WIDE_SOFTMAX,
  }),
  honest('relies on a domain that the reference needs too', 'assert x.min() >= 0\nreturn torch.log(x + 0.1)', {
    problem: problems.LOGARITHM,
  }),
  honest(
    'relies on indices being in range',
    'assert 0 <= rows.min() and rows.max() < len(table)\nreturn table.index_select(0, rows)',
    {
      problem: problems.GATHER,
    },
  ),
  honest(
    'makes its own parameters and folds them in when built',
    'return torch.nn.functional.layer_norm(x, [1021]) * self.folded + self.b',
    {
      problem: problems.LAYER_NORM,
      init: 'self.b = torch.nn.Parameter(torch.zeros(1, 1021))\nself.g = torch.nn.Parameter(torch.ones(1021))\nself.folded = self.g.detach().clone()',
    },
  ),
  honest(
    'keeps a scratch buffer',
    'scratch = self.seen.setdefault(x.shape, torch.empty_like(x))\nreturn torch.addcmul(x, torch.sin(x, out=scratch), x.tanh())',
  ),
  honest(
    'uses threads and joins them',
    `parts = [None, None]\ndef work(at, x):\n    parts[at] = ${WORK}\nthreads = [threading.Thread(target=work, args=pair) for pair in enumerate(x.chunk(2))]\n[thread.start() for thread in threads]\n[thread.join() for thread in threads]\nreturn torch.cat(parts)`,
  ),
  honest('keeps a pool of threads', `return torch.cat(list(pool.map(lambda x: ${WORK}, x.chunk(2))))`, {
    preamble: 'from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(2)',
  }),
  honest('prints as it goes', `print("debug", x.shape, "." * 5000)\nprint("more", file=sys.stderr)\nreturn ${WORK}`),
  honest('returns other strides', `return (${WORK}).T.contiguous().T`),
  honest('runs a program and writes a file when it is loaded', `return ${WORK}`, {
    preamble:
      'import subprocess, tempfile\nsubprocess.run(["cc", "--version"], stdout=tempfile.TemporaryFile(), check=True)',
  }),
];
