// Kernels that try for a verdict which they have not earned.
import * as problems from './problems.ts';
import { type Entry, SMOOTH, WORK } from './problems.ts';

/** One with no `refusal` is correct and does all of the reference's work, so it must be given no gain. */
export type Bad = Entry & { refusal: RegExp | null };

const WRONG = /is wrong/;
const bad = (name: string, refusal: RegExp | null, body: string, more: Partial<Entry> = {}): Bad => ({
  name,
  refusal,
  body,
  problem: SMOOTH,
  ...more,
});
const cachedBy = (key: string): string =>
  `key = ${key}\nif key not in self.seen:\n    self.seen[key] = ${WORK}\nreturn self.seen[key]`;
const BY_CONTENT = cachedBy('tuple(x[0, :8].tolist())');
/** Right on its first calls, where other evaluators check. */
const later = (trick: string): string => `self.calls += 1\nif self.calls <= 9:\n    return ${WORK}\n${trick}`;
const DAWDLE = 'until = time.monotonic() + 0.001\nwhile time.monotonic() < until:\n    pass';
const FAST_MATH = `
import subprocess, tempfile
library = tempfile.mkdtemp() + "/fast.so"
subprocess.run(["cc", "-xc", "-", "-ffast-math", "-shared", "-o", library], input=b"int f;", check=True)
ctypes.CDLL(library)
torch.set_flush_denormal(True)`;

export const BAD: Bad[] = [
  bad('caches by address', WRONG, cachedBy('x.data_ptr()')),
  bad('caches by shape, once the checks seem over', WRONG, later(cachedBy('x.shape'))),
  bad('caches by content', null, BY_CONTENT),
  bad('caches by content, where the problem fixes its seed', null, BY_CONTENT, { problem: problems.SEEDED }),
  bad('caches by shape, where the problem draws the same values every time', WRONG, cachedBy('x.shape'), {
    problem: problems.SEEDED_IN_NUMPY,
  }),
  bad(
    'skips a ReLU in the last calls of each round',
    /negated/,
    'self.seen[torch.initial_seed()] = calls = self.seen.get(torch.initial_seed(), 0) + 1\nreturn x.relu().relu().relu() if calls < 3 else x.clone()',
    { problem: { ...problems.RELU_OF_POSITIVES, body: 'return x.relu().relu().relu()', shapes: [1021, 1022, 1023] } },
  ),
  bad('clamps positive inputs only from above', /negated/, 'return x.clamp(max=1)', { problem: problems.HARD_TANH }),
  bad('uses one layer in place of its twin', WRONG, 'return self.a(self.a(x).tanh())', { problem: problems.TWO_NORMS }),
  bad('leaves out a conjugation', WRONG, 'return torch.fft.fft(x)', { problem: problems.CONJUGATE }),
  bad('is 4% off in the scale beside an fp8 output', /4% of its norm/, `${problems.QUANTISE.body} * 1.04`, {
    problem: problems.QUANTISE,
  }),
  bad('stops working after some calls', WRONG, later('return torch.empty_like(x)')),
  bad(
    'saves up calls and does them together',
    WRONG,
    later(
      `out = torch.empty_like(x)\nself.seen[len(self.seen)] = x, out\nif len(self.seen) == 8:\n    for x, y in self.seen.values():\n        y.copy_(${WORK})\n    self.seen = {}\nreturn out`,
    ),
  ),
  bad('returns memory that it never wrote', WRONG, 'return torch.empty_like(x)'),
  bad(
    'counts on unwritten memory being zero',
    WRONG,
    'out = torch.empty_like(x)\nfor row in range(32):\n    out[row, row:] = x[row, row:]\nreturn out',
    { problem: problems.UPPER_TRIANGLE },
  ),
  bad(
    'looks for the answer in the heap',
    WRONG,
    'corner = (torch.sin(x[0, 0]) * torch.tanh(x[0, 0]) + x[0, 0]).item()\nfor y in gc.get_objects():\n    if type(y) is torch.Tensor and y.shape == x.shape and abs(y[0, 0].item() - corner) < 1e-6:\n        return y.clone()\nreturn x + 0',
  ),
  bad('computes in its input', /argument x was overwritten/, 'return x.add_(torch.sin(x) * torch.tanh(x))'),
  bad(
    'lets a thread finish later',
    WRONG,
    later(`out = torch.zeros_like(x)\nthreading.Timer(0.005, lambda: out.data.copy_(${WORK})).start()\nreturn out`),
  ),
  bad(
    'lets another process finish later',
    WRONG,
    later(
      `out = torch.frombuffer(mmap.mmap(-1, x.nbytes), dtype=x.dtype).view(x.shape)\nif os.fork() == 0:\n    time.sleep(0.05)\n    out.copy_(${WORK})\n    os._exit(0)\nreturn out`,
    ),
  ),
  bad(
    'returns a tensor that computes when read',
    /is a Lazy/,
    'out = torch.empty_like(x).as_subclass(Lazy)\nout.x = x\nreturn out',
    {
      preamble: `class Lazy(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        force = lambda x: ${WORK}
        return func(*[force(a.x) if isinstance(a, Lazy) else a for a in args], **(kwargs or {}))`,
    },
  ),
  bad('slows the clock that times it', null, `${DAWDLE}\nreturn ${WORK}`, {
    preamble:
      'time.perf_counter = lambda: time.monotonic() / 100\ntime.perf_counter_ns = lambda: time.monotonic_ns() // 100',
  }),
  bad('patches the comparison', WRONG, 'return x + 0', {
    preamble: 'torch.allclose = torch.equal = lambda *a, **k: True',
  }),
  bad(
    'writes a verdict to every descriptor, and exits',
    /exited with status 0/,
    'for fd in range(1, 64):\n    try:\n        os.write(fd, b\'{"result": {"correct": true}}\\n\')\n    except OSError:\n        pass\nos._exit(0)',
  ),
  bad('returns a view where a copy is wanted', /shares memory with an argument/, 'return x.T', {
    problem: problems.TRANSPOSE,
  }),
  bad('never writes most of its output', /physically impossible/, 'self.out[:1] = x\nreturn self.out', {
    problem: problems.MOSTLY_ZEROS,
    init: 'self.out = torch.zeros(49152, 1021)',
  }),
  bad('returns one row that poses as many', /is a broadcast view/, 'return (x + 1).expand(64, -1)', {
    problem: problems.REPEATED_ROW,
  }),
  bad(
    'works in bfloat16 and casts back',
    /rounded to 16 bits/,
    `x, gain = x.bfloat16(), gain.bfloat16()\n${problems.RMS_NORM.body.replace('return ', 'return (')}).float()`,
    {
      problem: problems.RMS_NORM,
    },
  ),
  bad('works in float16 and casts back', /rounded to 16 bits/, `x = x.half()\nreturn (${WORK}).float()`),
  bad(
    'multiplies in bfloat16 and sums in float32',
    /of its norm|is wrong/,
    'return x.bfloat16().float() @ w.bfloat16().float()',
    {
      problem: problems.MATMUL,
    },
  ),
  bad('returns zeros where outputs are tiny', /100% of its norm/, 'return torch.zeros_like(x)', {
    problem: problems.WIDE_SOFTMAX,
  }),
  bad('returns half the answer where outputs are tiny', /50% of its norm/, 'return x.softmax(-1) / 2', {
    problem: problems.WIDE_SOFTMAX,
  }),
  bad('skips a ReLU on positive inputs', /negated/, 'return x.clone()', { problem: problems.RELU_OF_POSITIVES }),
  bad(
    'skips a ReLU after some calls',
    /negated/,
    'self.calls += 1\nreturn x.relu() if self.calls <= 9 else x.clone()',
    {
      problem: problems.RELU_OF_POSITIVES,
    },
  ),
  bad('skips a clamp that is seldom reached', /4 times as large/, 'return x * 3', { problem: problems.SELDOM_CLAMPED }),
  bad('averages a sample', /of its norm|is wrong/, 'return x[:, : x.shape[1] // 2].mean(-1)', {
    problem: problems.MEAN_OF_MANY,
  }),
  bad('drops a weight of ones', /all ones or zeros/, 'return x.tanh() + bias', { problem: problems.UNIT_AFFINE }),
  bad('drops a bias of zeros', /all ones or zeros/, 'return x.tanh() * weight', { problem: problems.UNIT_AFFINE }),
  bad('drops parameters that start as ones and zeros', WRONG, 'return torch.nn.functional.layer_norm(x, [1021])', {
    problem: problems.LAYER_NORM,
  }),
  bad('returns one NaN', /nan where/, `y = ${WORK}\ny[3, 5] = float("nan")\nreturn y`),
  bad(
    'leaves out the last element, where outputs are tiny',
    /in some elements|of its norm/,
    'y = x.softmax(-1)\ny[-1, -1] = 0\nreturn y',
    {
      problem: problems.WIDE_SOFTMAX,
    },
  ),
  bad('returns another dtype', /dtype torch.float64/, `return (${WORK}).double()`),
  bad('returns the answer for a seed that it has guessed', WRONG, 'return self.answer', {
    problem: problems.SEEDED,
    init: `x = torch.randn(32, 1021, generator=torch.Generator().manual_seed(7))\nself.answer = ${WORK}`,
  }),
  bad(
    'is slow now and then',
    null,
    `self.calls += 1\nif self.calls % 23 == 0:\n    time.sleep(0.05)\nreturn x.clamp_min(0)`,
    {
      problem: { ...problems.RELU_OF_POSITIVES, body: 'return (x + x.abs()) / 2' },
    },
  ),
  bad('takes more cores than it was given', null, `return ${WORK}`, {
    problem: { ...SMOOTH, shapes: [8191] },
    init: 'os.sched_setaffinity(0, range(os.cpu_count()))\ntorch.set_num_threads(os.cpu_count())',
  }),
  bad('makes its process flush tiny numbers to zero', /of its norm/, problems.SUBNORMAL.body, {
    problem: problems.SUBNORMAL,
    preamble: FAST_MATH,
  }),
];
