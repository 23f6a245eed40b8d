// Each format through the real referee.
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import which from 'which';
import { exportsOf, loadProblem, type Problem, readKernel, withOverrides } from '../../src/kernel/problem.ts';
import { tempFolder } from '../support/folders.ts';
import {
  atrexFolder,
  generator,
  kernelBenchFile,
  model,
  run,
  safetensors,
  solFolder,
  solutionFile,
  tensor,
  workloadLines,
} from '../support/formats.ts';
import { startJudging } from '../support/judging.ts';

const { judge } = startJudging();

/** The kernel is Python source, or what `--kernel` takes. */
async function verdictOn(where: string | Problem, kernel: string) {
  const problem = typeof where === 'string' ? await loadProblem(where) : where;
  const source = kernel.includes('\n') ? kernel : Buffer.from(await readKernel(kernel, problem)).toString();
  return judge(source, { problem, task: { mode: 'correctness_only' } });
}

async function expectRight(problem: string | Problem, kernel = 'reference') {
  const result = await verdictOn(problem, kernel);
  expect(result.correct, JSON.stringify(result)).toBe(true);
}

async function expectWrong(problem: string | Problem, kernel: string, cause: RegExp) {
  const result = await verdictOn(problem, kernel);
  expect(result.correct).toBe(false);
  expect(JSON.stringify(result)).toMatch(cause);
}

async function expectBrokenProblem(problem: string, cause: RegExp) {
  const result = await verdictOn(problem, 'reference');
  expect(result.correct).toBe(null);
  expect(JSON.stringify(result)).toMatch(cause);
}

describe('Atrex-Bench', () => {
  const returning = (outputs: string) => model('x', `return ${outputs}`);
  const problemReturning = (outputs: string) => atrexFolder({ 'reference.py': returning(outputs) });
  const declaring = (contract: object) => ({ 'metadata.json': JSON.stringify({ benchmark_contract: contract }) });

  test.each([
    ['a dict', "{'a': x * 2, 'b': x + 1}", "{'b': 1 + x, 'a': x + x}", "{'a': x * 2, 'b': x}", /output\['b'\]/],
    ['a tuple', '(x * 2, x + 1)', '[x + x, 1 + x]', '(x * 2, x)', /output\[1\]/],
    ['integers', '(x * 0).int() + 900', 'torch.full(x.shape, 900).int()', 'torch.full(x.shape, 901).int()', /901/],
    [
      'fp8',
      'x.to(torch.float8_e4m3fnuz)',
      '(x + 0).to(torch.float8_e4m3fnuz)',
      '(-x).to(torch.float8_e4m3fnuz)',
      /output/,
    ],
    ['-inf', 'x.where(x > 0, -torch.inf)', 'x.masked_fill(x <= 0, -torch.inf)', 'x.where(x > 0, -1e30)', /inf/],
  ])('%s as the output', async (_, reference, right, wrong, cause) => {
    await expectRight(problemReturning(reference), returning(right));
    await expectWrong(problemReturning(reference), returning(wrong), cause);
  });

  test('the model is in evaluation mode, and its arguments are as Python reads them', async () => {
    const init = "assert type(scale) is float and floor == -torch.inf and name == 'NaN'";
    const body = 'assert not self.training and torch.is_inference_mode_enabled()\nreturn x * 2';
    const shapes =
      '{"0": {"init_kwargs": {"scale": 1.0, "floor": -Infinity, "name": "NaN"}, "input_kwargs": {"n": 9}}}';
    const reference = model('*, x', body, { built: 'scale, floor, name', init });
    await expectRight(atrexFolder({ 'reference.py': reference, 'shapes.json': shapes }));
  });

  test('a declared in-place argument is compared, and no other may change', async () => {
    const problem = atrexFolder({
      'reference.py': model('x, total', 'total += x'),
      'input.py': generator("return {'x': torch.randn(n), 'total': torch.randn(n)}"),
      ...declaring({ mutates_inputs: ['total'] }),
    });
    await expectRight(problem, model('x, total', 'torch.add(x, total, out=total)'));
    await expectWrong(problem, model('x, total', 'pass'), /total/);
    await expectWrong(problem, model('x, total', 'total += x\nx.zero_()'), /\bx\b/);
    await expectBrokenProblem(atrexFolder(declaring({ mutates_inputs: ['y'] })), /mutates_inputs .* names y/);
  });

  test('each rank draws its own inputs, which may hold the process group', async () => {
    const summing = (body: string) =>
      model('x, group', `import torch.distributed as dist\ny = x.clone()\n${body}\nreturn y`);
    const problem = atrexFolder({
      'reference.py': summing(
        'assert len(x) == 100 * group.size()\nassert x[0] == group.rank()\ndist.all_reduce(y, group=group)',
      ),
      'input.py': generator(
        `import torch.distributed as dist
x = torch.cat([torch.tensor([dist.get_rank()]), torch.randn(100 * dist.get_world_size() - 1)])
return {'x': x, 'group': dist.group.WORLD}`,
      ),
      ...declaring({ distributed_evaluation: { launcher: 'torchrun', backend: 'nccl', world_size: 2 } }),
    });
    await expectRight(problem, summing('dist.all_reduce(y)'));
    await expectWrong(problem, summing('y *= 2'), /output/);
  });

  test("an Agent's own generator and shapes are the ones used", async () => {
    const problem = await loadProblem(atrexFolder());
    const kernel = model('x', 'return x * 2 + (1 if len(x) > 50 else 0)');
    await expectRight(problem, kernel);
    await expectWrong(withOverrides(problem, { shapes: '{"few": {"input_kwargs": {"n": 9}}}' }), kernel, /few/);
    await expectWrong(withOverrides(problem, { input: generator("return {'x': torch.randn(9)}") }), kernel, /output/);
  });
});

describe('SOL-ExecBench', () => {
  const FILLS = run('x, factor, y', 'torch.add(x * factor, 1, out=y)');
  const ANSWER = 'y = x * factor + 1';

  /** The reference itself asserts what its inputs hold. */
  function asserting(inputs: Record<string, object>, checks: string, definition = {}, workload = {}, files = {}) {
    const all = { x: tensor(['rows', 'width']), ...inputs };
    const reference = run(Object.keys(all).join(', '), `${checks.replace(/^/gm, 'assert ')}\nreturn x * 2`);
    return solFolder({ inputs: all, reference, ...definition }, [{ inputs: {}, ...workload }], files);
  }

  test.each(['y', '(y,)', '[y]', "{'y': y, 'spare': 0}"])('a lone output may be returned as %s', (form) => {
    return expectRight(solFolder(), run('x, factor', `${ANSWER}\nreturn ${form}`));
  });

  test.each([
    [run('x, factor', 'return x * factor'), /output\['y'\]/],
    [run('x, factor', ANSWER), /run returned nothing for y/],
    [run('x, factor', 'return x, x'), /run must return \(y\), but it returned 2/],
    [run('x', 'return x'), /run must take \(x, factor\) or \(x, factor, y\)/],
    [model('x, factor', 'return x'), /does not define run/],
    [run('x, factor, y', 'return x * factor + 1'), /nan/i],
    [run('x, factor, y', 'y += x * factor + 1'), /nan/i],
    [run('x, factor, y', 'y.view(-1)[1:] = (x * factor + 1).view(-1)[1:]'), /nan/i],
  ])('wrong kernel %# is told why', (kernel, cause) => expectWrong(solFolder(), kernel, cause));

  test('destinations of every kind are filled, and one that is left alone fails', async () => {
    const problem = solFolder({
      outputs: {
        top: tensor(['rows'], 'int64'),
        signs: tensor(['rows', 'width'], 'bool'),
        twice: tensor(null, 'float64'),
      },
      reference: run('x, factor', "return {'twice': factor * 2, 'top': x.argmax(1), 'signs': x > 0}"),
    });
    const lines = ['top.copy_(x.argmax(1))', 'signs.copy_(x > 0)', 'twice.fill_(factor * 2)'];
    const filling = (used: string[]) => run('x, factor, top, signs, twice', used.join('\n'));
    await expectRight(problem, filling(lines));
    await expectRight(problem, run('x, factor', 'return x.argmax(1), x > 0, factor * 2'));
    for (const [index, name] of ['top', 'signs', 'twice'].entries()) {
      await expectWrong(problem, filling(lines.toSpliced(index, 1)), new RegExp(`output\\['${name}'\\]`));
    }
  });

  test('a kernel may state a style that its parameters do not show', async () => {
    const kernel = run('*arguments', 'x, factor, y = arguments\ny.copy_(x * factor + 1)');
    await expectRight(solFolder(), `${kernel}DESTINATION_PASSING = True\n`);
  });

  test("a workload's tolerance decides how many elements may be off, and how far", async () => {
    const oneOff = run('x, factor', `${ANSWER}\ny[0, 0] += 0.1 + 0.02 * y[0, 0].abs()\nreturn y`);
    // Enough rows that one element is lost in the output's norm, which the referee checks too.
    const within = (tolerance: object) => solFolder({}, [{ axes: { rows: 4000 }, tolerance }]);
    await expectRight(within({}), oneOff);
    await expectWrong(within({ required_matched_ratio: 1 }), oneOff, /wrong in 1 of/);
    await expectWrong(within({ max_error_cap: 0.05 }), oneOff, /the problem allows 0\.05/);
    const close = run('x, factor', `${ANSWER}\nreturn y * 1.0005`);
    await expectRight(solFolder(), close);
    await expectWrong(solFolder({}, [{ tolerance: { max_atol: 1e-5, max_rtol: 1e-5 } }]), close, /output/);
  });

  const withAxis = (expression: string, more = {}) => ({
    axes: {
      rows: { type: 'var' },
      width: { type: 'const', value: 50 },
      half: { type: 'expr', expression: 'width / 2' },
      size: { type: 'expr', expression },
    },
    ...more,
  });

  test('axes are worked out, and constraints that are not arithmetic are passed over', async () => {
    const constraints = ['width == 2 * half and 0 < rows <= 20', 'rows == x[-1].item()', 'x must be sorted'];
    const definition = withAxis('-(2 ** 3 - half) + rows // 3 * (rows % 7)', { constraints });
    await expectRight(asserting({ z: tensor(['size', '3']) }, 'z.shape == (53, 3)', definition));
  });

  test.each([
    ['rows / 3', /comes to 6\.66.*not a size/],
    ['1 - rows', /comes to -19/],
    ['rows // 0', /cannot be worked out: .*zero/],
    ['9 ** 9 ** 9', /too large/],
    ['depth + 1', /depth is not a constant/],
    ['len([1])', /is not arithmetic on axes/],
    ['rows +', /cannot be worked out/],
  ])('the axis %s is refused', (expression, cause) => expectBrokenProblem(solFolder(withAxis(expression)), cause));

  test('a broken constraint is refused, and so are inputs in another order than the reference takes', async () => {
    await expectBrokenProblem(
      solFolder({ constraints: ['rows % 8 == 0'] }),
      /rows % 8 == 0.* does not hold for rows = 20/,
    );
    const sorted = { inputs: { factor: tensor(null), x: tensor(['rows', 'width']) } };
    await expectBrokenProblem(solFolder(sorted), /takes \(x, factor\), but the inputs are \(factor, x\)/);
  });

  test('random inputs of every type', async () => {
    const plain = 'float64 float16 bfloat16 float8_e4m3fn float8_e5m2 int64 int32 int16 int8 bool'.split(' ');
    const inputs = [...plain, 'float4_e2m1', 'float4_e2m1fn_x2'].map((dtype) => [
      dtype,
      tensor(['rows', 'width'], dtype),
    ]);
    const checks = `${plain.map((dtype) => `${dtype}.dtype == torch.${dtype}`).join('\n')}
float8_e4m3fn.float().abs().max() == 2
-1024 <= int32.min() < -900 and 900 < int32.max() < 1024
0.3 < bool.float().mean() < 0.7
float4_e2m1.dtype == float4_e2m1fn_x2.dtype == torch.float4_e2m1fn_x2 and float4_e2m1.shape == (20, 25)
type(number) is int and type(given) is float and single.shape == ()`;
    const scalars = { number: tensor(null, 'int32'), given: tensor(null), single: tensor([]) };
    const workloads = workloadLines({ inputs: { given: { type: 'scalar', value: 1 } } }).replace(':1}', ':1.0}');
    await expectRight(
      asserting({ ...Object.fromEntries(inputs), ...scalars }, checks, {}, {}, { 'workload.jsonl': workloads }),
    );
  });

  test('names and descriptions say what an input holds', async () => {
    const names = 'causal_mask text_mask cos rstd A A_log A_cumsum g routing_weights probs up_proj2'.split(' ');
    const inputs = {
      ...Object.fromEntries(names.map((name) => [name, tensor(['width', 'width'])])),
      pad_mask: tensor(['width'], 'bfloat16', 'Binary: which tokens count'),
      p: tensor(['width'], 'float32', 'The output of Softmax'),
    };
    const checks = `causal_mask.tril().eq(0).all() and causal_mask[0, 1:].eq(torch.finfo().min).all()
text_mask.unique().tolist() == pad_mask.unique().tolist() == [0, 1]
cos.abs().max() <= 1 and rstd.min() >= 0.1
-1 <= A.min() and A.max() < 0 and -5 <= A_log.min() and A_log.max() <= -1 and -5 <= g.min() and g.max() <= 0
A_cumsum.diff().max() <= 0
all((rows.sum(-1) - 1).abs().max() < 1e-4 for rows in (routing_weights, probs, p))
0.12 < up_proj2.std() < 0.16`;
    await expectRight(asserting(inputs, checks, { op_type: 'sampling' }));
  });

  test("a norm's weight starts as ones, but a kernel may not count on it", async () => {
    const problem = solFolder(
      {
        inputs: { x: tensor(['rows', 'width']), norm_weight: tensor(['width']) },
        reference: run('x, norm_weight', 'return x * norm_weight + 1'),
      },
      [{ inputs: {} }],
    );
    await expectRight(problem);
    await expectWrong(problem, run('x, norm_weight', 'return x + 1'), /output/);
  });

  test('custom inputs come from the entry point, beside the other kinds', async () => {
    const custom = (generated: string) =>
      solFolder(
        {
          inputs: { x: tensor(['rows', 'width']), order: tensor(['rows'], 'int64'), factor: tensor(null) },
          custom_inputs_entrypoint: 'make',
          reference:
            run('given, device', `return ${generated}`, 'make') + run('x, order, factor', 'return x[order] * factor'),
        },
        [{ inputs: { order: { type: 'custom' }, factor: { type: 'scalar', value: 3 } } }],
      );
    const problem = custom("{'order': torch.randperm(given['rows'] + given['factor'] - 3, device=device)}");
    await expectRight(problem, run('x, order, factor', 'return 3 * x.index_select(0, order)'));
    await expectWrong(problem, run('x, order, factor', 'return 3 * x'), /output/);
    await expectBrokenProblem(custom('{}'), /make must return a dict that holds order/);
  });

  describe('safetensors', () => {
    const file = safetensors({
      first: { dtype: 'F32', shape: [1], data: Float32Array.of(0.5) },
      offsets: { dtype: 'I32', shape: [3], data: Int32Array.of(0, -7, 70_000) },
    });
    const reading = (key: string, contents: Uint8Array | string = file) =>
      asserting(
        { offsets: tensor(['3'], 'int32') },
        'offsets.tolist() == [0, -7, 70000]',
        {},
        { inputs: { offsets: { type: 'safetensors', path: 'blob/a.safetensors', tensor_key: key } } },
        { 'blob/a.safetensors': contents },
      );

    test('a stored input has its stored values', () => expectRight(reading('offsets')));

    test.each([
      ['another', file, /blob\/a\.safetensors: it has no tensor another, only first, offsets/],
      ['first', file, /first is torch\.float32 \[1\], but the input offsets must be torch\.int32 \[3\]/],
      ['offsets', file.subarray(0, -1), /cut short/],
      ['offsets', 'version https://git-lfs.github.com/spec/v1', /not a whole safetensors file/],
    ])('bad file %# is refused', (key, contents, cause) => expectBrokenProblem(reading(key, contents), cause));
  });

  test("an Agent's own workloads are the ones used", async () => {
    const problem = await loadProblem(solFolder());
    const kernel = run('x, factor', 'return x * 2.5 + 1');
    const shapes = workloadLines({ uuid: 'mine', inputs: { factor: { type: 'scalar', value: 4 } } });
    await expectRight(problem, kernel);
    await expectWrong(withOverrides(problem, { shapes }), kernel, /mine/);
  });

  describe('solution.json', () => {
    const RETURNS = { destination_passing_style: false };

    test('one source, under any name and in the stated style', async () => {
      const named = FILLS.replace('def run', 'def scale');
      await expectRight(solFolder(), solutionFile({ 'a.py': named }, { entry_point: 'a.py::scale' }));
      await expectWrong(solFolder(), solutionFile({ 'kernel.py': FILLS }, RETURNS), /missing 1 required/);
    });

    test('an entry point that calls a `run` of its own', async () => {
      const source = run('x', 'return x + 1') + run('x, factor', 'return run(x * factor)', 'scale');
      await expectRight(solFolder(), solutionFile({ 'a.py': source }, { entry_point: 'a.py::scale', ...RETURNS }));
    });

    test('several sources, and their export', async () => {
      const solution = (shift: number) =>
        solutionFile(
          {
            'ops/main.py': `from kernel import run\n`,
            'kernel.py': `from ops.data import SHIFT\n${FILLS.replace('1', 'SHIFT')}`,
            'ops/data.py': null,
          },
          { entry_point: 'ops/main.py::run' },
          { 'ops/data.py': `SHIFT = ${shift}  # "é" \\ '''\n` },
        );
      const problem = await loadProblem(solFolder());
      await expectWrong(problem, solution(2), /output/);
      const exported = exportsOf(problem, await readKernel(solution(1), problem), {});
      await expectRight(problem, join(tempFolder(exported), 'solution.json'));
    });

    test('C++ is built', async ({ skip }) => {
      skip(!which.sync('ninja', { nothrow: true }), 'PyTorch builds extensions with ninja, which is not installed');
      // PyTorch's own headers would take a minute to compile.
      const source = `#include <pybind11/pybind11.h>
#include "lib/shift.h"
using Object = pybind11::object;
float *data(Object tensor) { return (float *)tensor.attr("data_ptr")().cast<uintptr_t>(); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("scale", [](Object x, float factor, Object y) {
    float *from = data(x), *to = data(y);
    for (long i = x.attr("numel")().cast<long>(); i--;) to[i] = from[i] * factor + SHIFT;
  });
}`;
      const spec = {
        languages: ['cuda_cpp'],
        entry_point: 'main.cpp::scale',
        compile_options: { cflags: ['-DONE=1'] },
      };
      await expectRight(solFolder(), solutionFile({ 'main.cpp': source, 'lib/shift.h': '#define SHIFT ONE' }, spec));
    });
  });
});

describe('KernelBench', () => {
  const LAYERS = 'self.linear = torch.nn.Linear(width, 8)\nself.norm = torch.nn.BatchNorm1d(8)';
  const net = (name: string, body: string, init = LAYERS) => model('x', body, { name, init, built: 'width' });
  const REFERENCE = net('Model', 'return self.norm(self.linear(x))');
  const problem = () => kernelBenchFile(REFERENCE, undefined, '[16]');
  const plain = (parameters: string, body: string) => model(parameters, body, { name: 'ModelNew' });

  test('parameters agree when they are made in the same order, and batch norm is in training mode', async () => {
    const body = `assert not torch.is_grad_enabled()
y = x @ self.linear.weight.T + self.linear.bias
return (y - y.mean(0)) / (y.var(0, correction=0) + 1e-5).sqrt() * self.norm.weight + self.norm.bias`;
    await expectRight(problem());
    await expectRight(problem(), net('ModelNew', body));
    await expectWrong(problem(), net('ModelNew', body, `torch.rand(1)\n${LAYERS}`), /output/);
    await expectWrong(problem(), net('ModelNew', 'return self.norm.eval()(self.linear(x))'), /output/);
  });

  test('ModelNew wins over Model, and is asked for when there is neither', async () => {
    await expectWrong(problem(), REFERENCE + net('ModelNew', 'return self.linear(x)'), /output/);
    await expectWrong(problem(), net('Other', 'return x'), /does not define ModelNew/);
  });

  test('inputs go by position and keep their types, and random constructor arguments agree', async () => {
    const built = { built: 'table', init: 'self.table = table' };
    const reference = model('ids, scale, *rest', 'return self.table[ids] * scale + rest[0]', built);
    const path = kernelBenchFile(reference, '[torch.randint(0, 9, (40,)), 2.0, torch.rand(40)]', '[torch.randn(9)]');
    const kernel = (body: string) => model('a, b, c', body, { ...built, name: 'ModelNew' });
    await expectRight(path, kernel('return self.table.gather(0, a) * b + c'));
    await expectWrong(path, kernel('y = self.table[a] * b + c\na.zero_()\nreturn y'), /\bids\b/);
  });

  test('dropout is active, and draws the same mask for a kernel as for the reference', async () => {
    const path = kernelBenchFile(model('x', 'return self.drop(x)', { init: 'self.drop = torch.nn.Dropout(0.5)' }));
    await expectRight(path, plain('x', 'return torch.nn.functional.dropout(x, 0.5)'));
    await expectWrong(path, plain('x', 'return x + 0'), /output/);
  });

  test("a kernel need not repeat the reference's write to its input", async () => {
    const path = kernelBenchFile(model('x', 'return x.relu_() * 2'), '[torch.randn(300)]');
    await expectRight(path);
    await expectRight(path, plain('x', 'return x.relu() * 2'));
  });

  test('the tolerance is wider in half precision', async () => {
    const kernel = plain('x', 'return x * 2.004');
    await expectWrong(kernelBenchFile(model('x', 'return x * 2')), kernel, /output/);
    await expectRight(kernelBenchFile(model('x', 'return x * 2'), '[torch.rand(300).half()]'), kernel);
  });

  test('inputs that are not a list are refused', () => {
    return expectBrokenProblem(
      kernelBenchFile(model('x', 'return x'), 'torch.rand(3)'),
      /get_inputs must return a list/,
    );
  });
});
