import { rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { conventionOf, exportsOf, loadProblem, readKernel, withOverrides } from '../../src/kernel/problem.ts';
import { InputError } from '../../src/system/errors.ts';
import { tempFolder } from '../support/folders.ts';
import {
  ATREX,
  atrexFolder,
  DEFINITION,
  kernelBenchFile,
  model,
  run,
  solFolder,
  solutionFile,
  tensor,
  WORKLOAD,
  workloadLines,
} from '../support/formats.ts';

afterEach(() => vi.unstubAllEnvs());

async function expectRefusal(action: () => unknown, cause: RegExp) {
  const error = await (async () => action())().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(cause);
}

const asWindowsSavesIt = (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
const withMetadata = (metadata: object) => atrexFolder({ 'metadata.json': JSON.stringify(metadata) });
const distributed = (ranks: number) => ({
  distributed_evaluation: { launcher: 'torchrun', backend: 'nccl', world_size: ranks },
});
const stored = (path: string) => ({ inputs: { x: { type: 'safetensors', path, tensor_key: 'x' } } });

function without(folder: string, name: string) {
  rmSync(join(folder, name));
  return folder;
}

describe('detection', () => {
  test('each format is told by its files', async () => {
    expect(await loadProblem(atrexFolder())).toMatchObject({ format: 'atrex', shapes: ['0', '7'], ranks: 1 });
    expect(await loadProblem(solFolder({}, [{}], ATREX))).toMatchObject({
      format: 'sol',
      shapes: ['small'],
      files: { 'reference.py': DEFINITION.reference },
    });
    expect(await loadProblem(kernelBenchFile(model('x', 'return x')))).toMatchObject({
      format: 'kernelbench',
      name: '3_Small_Net',
      shapes: ['0'],
    });
  });

  test.each([
    ['nothing', () => join(tempFolder(), 'gone'), /gone does not exist/],
    ['an empty folder', () => tempFolder(), /Name an Atrex-Bench folder .* or a KernelBench \.py file/],
    ['a JSON file', () => join(solFolder(), 'definition.json'), /is not an Atrex-Bench folder/],
    ["a folder's reference", () => join(atrexFolder(), 'reference.py'), /does not define get_inputs.*name the folder/],
    ['no input.py', () => without(atrexFolder(), 'input.py'), /input\.py does not exist/],
    ['no shapes.json', () => without(atrexFolder(), 'shapes.json'), /shapes\.json does not exist/],
    ['no workloads', () => without(solFolder(), 'workload.jsonl'), /workload\.jsonl does not exist/],
    ['no definition', () => without(solFolder(), 'definition.json'), /definition\.json does not exist/],
  ])('%s is refused', (_, path, cause) => expectRefusal(() => loadProblem(path()), cause));

  test('shape ids narrow every format', async () => {
    const sol = solFolder({}, [{}, { uuid: 'large' }]);
    expect((await loadProblem(atrexFolder(), ['7'])).shapes).toEqual(['7']);
    expect(Object.keys((await loadProblem(sol, ['large'])).tolerances)).toEqual(['large']);
    await expectRefusal(() => loadProblem(sol, ['0']), /no shape "0"; the ids are small, large/);
    await expectRefusal(() => loadProblem(kernelBenchFile(model('x', 'return x')), ['1']), /the ids are 0/);
  });

  test('files as Windows saves them, and blank lines, give the same problem', async () => {
    const resaved = (files) => Object.fromEntries(Object.entries(files).map(([k, v]) => [k, asWindowsSavesIt(v)]));
    const sol = await loadProblem(solFolder({}, [{}, { uuid: 'large' }]));
    const spaced = { ...sol.files, 'workload.jsonl': `\n${sol.files['workload.jsonl'].replaceAll('\n', ' \n\n')}` };
    expect({ ...(await loadProblem(tempFolder(resaved(spaced)))), name: sol.name }).toEqual(sol);
    expect((await loadProblem(tempFolder(resaved(ATREX)))).files).toEqual(ATREX);
  });
});

describe('Atrex-Bench', () => {
  test('Agents are shown the declared writes, and nothing else of the hidden files', async () => {
    const work = {
      semantic_W_flops: { bf16: 600 },
      semantic_Q_read_bytes: 1200,
      semantic_Q_write_bytes: 34,
      SOL_time_ms: { H20: 0.5, other: null },
    };
    const problem = await loadProblem(
      atrexFolder({
        'metadata.json': JSON.stringify({ origin: 'hidden', benchmark_contract: { mutates_inputs: ['x'] } }),
        'roofline.json': JSON.stringify({ shapes: { 7: work, 8: work } }),
      }),
    );
    expect(problem.files).toEqual({ ...ATREX, 'metadata.json': '{"benchmark_contract":{"mutates_inputs":["x"]}}' });
    expect(problem.rooflines).toEqual({ 7: { bytes: 1234, flops: { bf16: 600 }, bestMsByDevice: { H20: 0.5 } } });
    expect(problem.tolerances[7]).toMatchObject({ atol: 0.01, rtol: 0.05, matchedRatio: 1 });
    expect(conventionOf(problem)).toContain('updates `x` in place');
  });

  test('the contract gives the ranks', async () => {
    const folder = withMetadata({ hardware: { required_gpus: 4 }, benchmark_contract: distributed(4) });
    expect((await loadProblem(folder)).ranks).toBe(4);
  });

  test.each([
    [{ hardware: { required_gpus: 4 }, benchmark_contract: distributed(2) }, /required_gpus is 4, .*world_size is 2/],
    [{ hardware: { required_gpus: 4 } }, /required_gpus is 4, .*world_size is missing/],
    [{ benchmark_contract: distributed(65) }, /world_size: Too big/],
    [{ benchmark_contract: distributed(1) }, /world_size: Too small/],
    [{ benchmark_contract: { mutates_inputs: 'x' } }, /metadata\.json: benchmark_contract\.mutates_inputs/],
  ])('the metadata %j is refused', (metadata, cause) => {
    return expectRefusal(() => loadProblem(withMetadata(metadata)), cause);
  });

  test('a broken roofline.json is named', async () => {
    await expectRefusal(() => loadProblem(atrexFolder({ 'roofline.json': '{' })), /roofline\.json is not valid JSON/);
  });
});

describe('SOL-ExecBench', () => {
  test('each workload has its own tolerance', async () => {
    const tolerance = { max_atol: 0.5, required_matched_ratio: 1, max_error_cap: 2 };
    expect((await loadProblem(solFolder({}, [{}, { uuid: 'own', tolerance }]))).tolerances).toEqual({
      small: { atol: 0.01, rtol: 0.01, halfPrecision: null, matchedRatio: 0.99, errorCap: null },
      own: { atol: 0.5, rtol: 0.01, halfPrecision: null, matchedRatio: 1, errorCap: 2 },
    });
  });

  test.each([
    [{ outputs: { y: tensor(['depth']) } }, [{}], /outputs\.y has the axis "depth"/],
    [{ outputs: { y: tensor(['rows'], 'half') } }, [{}], /outputs\.y\.dtype: Invalid option/],
    [{ outputs: { x: tensor(['rows']) } }, [{}], /"x" is both an input and an output/],
    [{ outputs: {} }, [{}], /outputs: there are none/],
    [{ reference: undefined }, [{}], /definition\.json: reference/],
    [{}, [], /holds no workloads/],
    [{}, [{}, {}], /line 2 of .*workload\.jsonl: the uuid small is used twice/],
    [{}, [{ axes: {} }], /line 1 .*the axis rows has no value/],
    [{}, [{ axes: { rows: -1 } }], /axes\.rows: Too small/],
    [{}, [{ axes: { rows: 1, width: 9 } }], /width is 9, but the definition fixes it at 50/],
    [{}, [{ inputs: { z: { type: 'random' } } }], /the definition has no input z/],
    [{}, [{ inputs: { x: { type: 'custom' } } }], /has no custom_inputs_entrypoint/],
    [{}, [{ inputs: { factor: { type: 'scalar', value: '2' } } }], /inputs\.factor\.value: must be a number/],
    [{}, [stored('data/x.safetensors')], /data\/x\.safetensors is not in .*FLASHINFER_TRACE_DIR/],
    [{}, [stored('../x.safetensors')], /inputs\.x\.path: must be a relative path/],
    [{}, [stored('/x.safetensors')], /inputs\.x\.path: must be a relative path/],
  ])('%j with %j is refused', (definition, workloads, cause) => {
    return expectRefusal(() => loadProblem(solFolder(definition, workloads)), cause);
  });

  test('a line that is not JSON is named by its number in the file', async () => {
    const folder = solFolder({}, [], { 'workload.jsonl': `${workloadLines({})}\n{"uuid": }\n` });
    await expectRefusal(() => loadProblem(folder), /line 3 of .*workload\.jsonl is not valid JSON/);
  });

  test('stored inputs are found in the data set, and known by their contents', async () => {
    const folder = solFolder({}, [stored('data/set/blob/x.safetensors'), { uuid: 'drawn' }]);
    expect((await loadProblem(folder, ['drawn'])).attachments).toEqual({});
    const digests = [];
    for (const contents of ['one', 'two']) {
      const root = tempFolder({ 'blob/x.safetensors': contents });
      vi.stubEnv('FLASHINFER_TRACE_DIR', root);
      const { path, digest } = (await loadProblem(folder)).attachments['data/set/blob/x.safetensors'];
      expect(path).toBe(join(root, 'blob/x.safetensors'));
      digests.push(digest);
    }
    expect(digests[0]).not.toBe(digests[1]);
  });

  test('a link may not lead out of the folder', async () => {
    const folder = solFolder({}, [stored('x.safetensors')]);
    symlinkSync(join(tempFolder({ other: 'data' }), 'other'), join(folder, 'x.safetensors'));
    await expectRefusal(() => loadProblem(folder), /is a link that leads out of/);
  });
});

describe('solution.json', async () => {
  const problem = await loadProblem(solFolder());
  const read = async (path: string) => Buffer.from(await readKernel(path, problem)).toString();
  const exported = (kernel: string, helpers = {}) => exportsOf(problem, Buffer.from(kernel), helpers)['solution.json'];
  const FILLS = run('x, factor, y', 'y.copy_(x * factor + 1)');

  test('a single source stays readable, whether it is inside the file or beside it', async () => {
    expect(await read(solutionFile({ 'kernel.py': FILLS }))).toBe(FILLS);
    expect(await read(solutionFile({ 'kernel.py': null }, {}, { 'kernel.py': asWindowsSavesIt(FILLS) }))).toBe(FILLS);
    const named = FILLS.replace('def run', 'def scale');
    expect(await read(solutionFile({ 'a.py': named }, { entry_point: 'a.py::scale' }))).toBe(
      `${named}\n\nrun = scale\nDESTINATION_PASSING = True\n`,
    );
  });

  test.each([
    [{ 'kernel.py': null }, {}, /gives no content for kernel\.py/],
    [{ 'kernel.py': FILLS, '../a.py': 'a' }, {}, /sources\.1\.path: must be a relative path/],
    [{ 'main.py': FILLS }, {}, /kernel\.py is not among the sources/],
    [{ 'kernel.py': FILLS }, { entry_point: 'kernel.py' }, /must be "file::function"/],
    [{ 'kernel.py': FILLS }, { languages: ['triton', 'cuda_cpp'] }, /cannot be the entry point for cuda_cpp/],
    [{ 'kernel.py': FILLS }, { languages: ['rust'] }, /spec\.languages\.0/],
  ])('case %# is refused', (sources, spec, cause) => expectRefusal(() => read(solutionFile(sources, spec)), cause));

  test('the other formats neither take one nor export one', async () => {
    const atrex = await loadProblem(atrexFolder());
    await expectRefusal(() => readKernel(solutionFile({ 'kernel.py': FILLS }), atrex), /must be a Python file/);
    expect(exportsOf(atrex, await readKernel('reference', atrex), {})).toEqual({});
  });

  test.each([
    [false, DEFINITION.reference],
    [true, FILLS],
    [false, 'def run(x, factor, y=None, *, block=(1, 2)): ...'],
    [false, 'def run(*arguments): ...'],
    [true, 'def run(*arguments): ...\nDESTINATION_PASSING = True'],
    [false, 'def run(\n  x: Tuple[int, int],  # rows, width\n  factor: "a, b",\n): ...'],
    [false, `'''\ndef run(a, b, c): ...\n'''\ndef run(x, factor): ...\nclass A:\n  def run(self, a, b): ...`],
    [true, 'def fill(x, factor, y): ...\nrun = torch.compile(fill)'],
    [true, 'if True:\n  def run(x, factor, y): ...'],
  ])('an export says that destination passing is %s for %j, and reads back the same', async (fills, kernel) => {
    const text = exported(kernel, { 'assay_native.py': 'unused' });
    expect(JSON.parse(text)).toEqual({
      name: 'scale_assay',
      definition: 'scale',
      author: 'Assay',
      spec: {
        languages: ['pytorch'],
        target_hardware: ['LOCAL'],
        entry_point: 'kernel.py::run',
        dependencies: [],
        destination_passing_style: fills,
      },
      sources: [{ path: 'kernel.py', content: kernel }],
    });
    expect(await read(join(tempFolder({ 'solution.json': text }), 'solution.json'))).toBe(kernel);
  });

  test('an export names the languages, and holds the helpers that the kernel uses', () => {
    const kernel = `import assay_native\nimport triton.language as tl\n${FILLS}`;
    const { spec, sources } = JSON.parse(exported(kernel, { 'assay_native.py': 'helper' }));
    expect(spec.languages).toEqual(['pytorch', 'triton']);
    expect(sources[1]).toEqual({ path: 'assay_native.py', content: 'helper' });
  });

  test('a CUDA solution is exported as its own sources, unless the kernel has become more than those', async () => {
    const sources = { 'main.cu': '#include "k.h"\n// "é" \\ \'\'\'\n}\n', 'k.h': 'void k();' };
    const kernel = await read(solutionFile(sources, { languages: ['cuda_cpp'], entry_point: 'main.cu::go' }));
    expect(JSON.parse(exported(kernel))).toMatchObject({
      spec: {
        languages: ['cuda_cpp'],
        entry_point: 'main.cu::go',
        destination_passing_style: true,
        compile_options: { cuda_cflags: ['-O3', '--use_fast_math'], ld_flags: ['-lcuda'] },
      },
      sources: Object.entries(sources).map(([path, content]) => ({ path, content })),
    });
    expect(JSON.parse(exported(`${kernel}run = other\n`)).spec.entry_point).toBe('kernel.py::run');
  });
});

describe("an Agent's own inputs", () => {
  test('Atrex-Bench takes a generator and shapes, and keeps its tolerance', async () => {
    const problem = await loadProblem(atrexFolder({ 'roofline.json': '{"shapes": {"0": {}}}' }), ['0']);
    const shapes = '{"mine": {"input_kwargs": {"n": 1.0}}}';
    expect(withOverrides(problem, {})).toEqual(problem);
    expect(withOverrides(problem, { input: 'new' })).toEqual({
      ...problem,
      files: { ...ATREX, 'input.py': 'new' },
      rooflines: {},
    });
    expect(withOverrides(problem, { shapes: asWindowsSavesIt(shapes) })).toMatchObject({
      files: { ...ATREX, 'shapes.json': shapes },
      shapes: ['mine'],
      tolerances: { mine: problem.tolerances[0] },
    });
    await expectRefusal(() => withOverrides(problem, { shapes: '{"a": {}}' }), /your shapes: a\.input_kwargs/);
  });

  test('SOL-ExecBench takes workloads, which can reach no new file', async () => {
    const problem = await loadProblem(solFolder({}, [stored('a')], { a: 'used', b: 'unused' }));
    const shapes = workloadLines({ uuid: 'mine' }, { ...stored('a'), uuid: WORKLOAD.uuid });
    expect(withOverrides(problem, { shapes }).shapes).toEqual(['mine', 'small']);
    await expectRefusal(() => withOverrides(problem, { shapes: workloadLines(stored('b')) }), /name b, which/);
    await expectRefusal(() => withOverrides(problem, { input: '' }), /has no input\.py/);
    expect(conventionOf(problem)).toMatch(/`run\(x, factor\)`.*`run\(x, factor, y\)`/);
  });

  test('KernelBench takes neither', async () => {
    const problem = await loadProblem(kernelBenchFile(model('x', 'return x')));
    await expectRefusal(() => withOverrides(problem, { shapes: '{}' }), /takes no other inputs or shapes/);
    expect(conventionOf(problem)).toContain('class ModelNew');
  });
});
