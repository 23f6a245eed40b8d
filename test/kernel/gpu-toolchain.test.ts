// As much of the GPU path as runs without a GPU: the real compilers and disassemblers, and Triton's interpreter.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Referee } from '../../src/kernel/referee/referee.ts';
import { fullEvaluation } from '../../src/kernel/task.ts';
import { example, rmsKernel, startInspecting } from '../support/inspecting.ts';
import { hasGpuToolchain } from '../support/programs.ts';

const { look, dev, device, job } = await startInspecting();

const TRITON = example('rms_norm/triton_kernel');
const CUDA = example('rms_norm/cuda_kernel');
const HOPPER = { arch: 'sm_90' };

async function evaluate(source: string) {
  const kernel = await job.kernels.addKernel(Buffer.from(source));
  const files = { ...job.problem.files };
  files['shapes.json'] = JSON.stringify({ 0: { init_kwargs: { eps: 1e-6 }, input_kwargs: { rows: 37, width: 100 } } });
  const problem = { ...job.problem, files, shapes: ['0'], tolerances: { 0: job.problem.tolerances.decode } };
  const task = { ...fullEvaluation(kernel), mode: 'correctness_only' };
  return (await new Referee(device).measure({ ...job, problem, task })).envelope.result;
}

describe.skipIf(!hasGpuToolchain)('with a PyTorch that has CUDA and Triton', () => {
  test('the Triton example passes the referee through the interpreter, and a broken copy does not', async () => {
    expect(await evaluate(TRITON)).toMatchObject({ correct: true, diagnostics: [] });
    expect(await evaluate(TRITON.replace('/ width + eps', '/ COLUMNS + eps'))).toMatchObject({ correct: false });
  });

  test('without an arch, a GPU kernel is told to give one', async () => {
    expect(await look('check', CUDA)).toMatchObject({ ok: false, message: expect.stringContaining('given an arch') });
    await expect(look('disassemble', TRITON)).rejects.toThrow('give an arch such as sm_90');
  });

  test.each([
    ['Triton', 'sass', TRITON, /^rms_norm:\n[\s\S]*LDG\.E\.128[\s\S]*MUFU\.RSQ[\s\S]*STG\.E/],
    ['Triton', 'ptx', TRITON, /\.target sm_90a[\s\S]*\.entry rms_norm[\s\S]*st\.global/],
    ['CUDA', 'sass', CUDA, /^_Z8rms_norm\w+:\n[\s\S]*LDG\.E\.128[\s\S]*SHFL\.BFLY[\s\S]*STG\.E\.128/],
    ['CUDA', 'ptx', CUDA, /\.target sm_90a[\s\S]*shfl\.sync[\s\S]*st\.global/],
  ])('the %s example gives %s for sm_90', async (language, format, source, listing) => {
    const { kernels } = await look('disassemble', source, { ...HOPPER, format });
    expect(kernels).toMatchObject([{ language: language.toLowerCase(), stack_bytes: 0, truncated: false }]);
    expect(kernels[0].registers).toBeGreaterThan(8);
    expect(kernels[0].text).toMatch(listing);
    expect(kernels[0].text).not.toMatch(/\.loc |\.debug_/);
  });

  test("the Triton example gives AMD's ISA, labelled unverified", async () => {
    expect(await look('disassemble', TRITON, { arch: 'gfx942' })).toMatchObject({
      format: 'isa',
      kernels: [{ registers: expect.any(Number), text: expect.stringMatching(/v_rsq_f32[\s\S]*s_endpgm/) }],
      notes: [expect.stringContaining('Unverified')],
    });
  });

  test('every setting of an autotuner is compiled, and one is listed', async () => {
    const tuner = '@triton.autotune([triton.Config({}, num_warps=n) for n in (1, 8)], key=["width"])\n@triton.jit';
    const source = TRITON.replace('@triton.jit', tuner).replace(', num_warps=WARPS', '');
    expect(await look('check', source, HOPPER)).toMatchObject({ ok: true, ran: false, kernels: [{}, {}] });
    expect((await look('disassemble', source, HOPPER)).kernels).toHaveLength(1);
  });

  test('each kernel of one source has its own listing and its own stack', async () => {
    const source = `__global__ void small(int *x) { *x = 1; }
__global__ void large(int *x) { volatile int own[100]; own[*x] = 1; *x = own[x[1]]; }`;
    const body = `for name in ("small", "large"):\n    assay_cuda.kernel("""${source}""", name)(x, grid=1, block=1)`;
    const { kernels } = await look('disassemble', rmsKernel(body, 'import assay_cuda'), HOPPER);
    expect(kernels.map(({ name, stack_bytes, text }) => [name, stack_bytes, /\bSTL\b/.test(text)])).toEqual([
      ['small', 0, false],
      ['large', 400, true],
    ]);
  });

  test.each([
    ['Triton', TRITON.replace('tl.arange(0, COLUMNS)', 'tl.arange(0, 1000)'), /power of 2/],
    ['CUDA', CUDA.replace('rsqrtf', 'unknown'), /kernel\.cu\(\d+\): error: identifier "unknown" is undefined/],
    ['CUDA launch', CUDA.replace('width, self.eps,', 'width,'), /takes 5 arguments, and was given 4/],
  ])('an error in %s is reported', async (_, source, message) => {
    expect(await look('check', source, HOPPER)).toMatchObject({ ok: false, message: expect.stringMatching(message) });
  });

  test('a kernel with no GPU code does not pass as compiled', async () => {
    await expect(look('check', rmsKernel('return x'), HOPPER)).rejects.toThrow('nothing to compile');
  });

  test("gpu-check's planted faults compile", async () => {
    const names = ['overrun', 'race', 'crash'];
    const files = Object.fromEntries(names.map((name) => [`${name}.py`, example(`gpu_check/${name}`)]));
    const script = names.map((name) => `import ${name}; print(${name}.${name}.compile("sm_90").symbol)`).join('\n');
    const { stdout } = await dev(['python3', '-c', script], { files });
    expect(stdout).toBe('_Z7overrunPf\n_Z4racePf\n_Z5crashPf\n');
  });

  test('assay_cuda hands the driver what the kernel declares', async () => {
    const read = (name: string) => [name, readFileSync(`test/kernel/fixtures/${name}`)];
    const files = Object.fromEntries(['driver.c', 'launch.py'].map(read));
    const { stdout, stderr } = await dev(['python3', 'launch.py'], { files });
    expect(stdout.trim().split('\n'), stderr).toEqual([
      'load 0x7f0000000002 _Z4takeIfEvPT_bixfd4Pair',
      'launch 0x7f0000000003 on 0x7f0000000004 grid 5 1 1 block 32 2 1 shared 0: 2.5 1 -7 -1099511627776 3 0.1 2',
      'launch 0x7f0000000003 on 0x7f0000000004 grid 1 2 3 block 1 1 1 shared 100000: -1 1 -7 -1099511627776 3 0.1 2',
      'take<float> takes 7 arguments, and was given 1',
      expect.stringContaining('4294967296 does not fit'),
      expect.stringContaining('a float was passed where the kernel takes an integer'),
      expect.stringContaining('integer or pointer of 32 bits'),
      'a tensor is on the cpu, not the GPU',
      expect.stringContaining('not contiguous'),
      'CUDA error 1: invalid argument',
    ]);
  });
});
