import { expect, test } from 'vitest';
import { kernel, PROBLEM, TWO_SHAPES, taking } from '../support/problems.ts';
import { Sandbox } from '../support/sandbox.ts';

const FILES = {
  'fast.py': taking(100),
  'wrong.py': kernel("print('\\x1b[2Jcleared')\nreturn x"),
  'double/shapes.json': TWO_SHAPES,
};
const EVALUATE = ['evaluate', '--op-dir', 'double'];

test('each kernel gets one envelope, in order, and a wrong one makes the exit status 1', async () => {
  const { exitCode, lines } = await new Sandbox(FILES).json(
    ...EVALUATE,
    '--kernel',
    'wrong.py',
    '--kernel',
    'fast.py',
    '--kernel',
    'reference',
    '--baseline',
    'reference',
  );
  const bound = {
    operation: 'evaluate',
    status: 'completed',
    gateway_record_id: expect.stringMatching(/^gateway-\w{32}$/),
    kernel_id: expect.stringMatching(/^kernel-\w{32}$/),
  };
  expect([exitCode, lines]).toMatchObject([
    1,
    [
      { ...bound, result: { correct: false } },
      { ...bound, result: { correct: true, input_scope: 'contract', comparison: { verdict: 'faster' } } },
      { ...bound, result: { correct: true, comparison: { verdict: 'undecided' } } },
    ],
  ]);
});

test("a comparison that cannot be made exits 3, and a kernel's output cannot drive the terminal", async () => {
  const sandbox = new Sandbox(FILES);
  expect(await sandbox.assay(...EVALUATE, '--kernel', 'fast.py', '--baseline', 'wrong.py')).toMatchObject({
    exitCode: 3,
    stdout: expect.stringMatching(/^fast.py: correct.*undecided: the baseline fails on shape a/s),
  });
  expect((await sandbox.assay(...EVALUATE, '--kernel', 'wrong.py')).stdout).toMatch(/It printed:\n\[2Jcleared$/);
});

test('a problem saved on Windows reads like a clean one, and --shape-id narrows it', async () => {
  const files = { ...PROBLEM, 'shapes.json': JSON.stringify(JSON.parse(TWO_SHAPES), null, '\t') };
  const saved = Object.entries(files).map(([name, text]) => [
    `double/${name}`,
    `\uFEFF${text.replaceAll('\n', '\r\n')}\r\n\r\n`,
  ]);
  const { exitCode, last } = await new Sandbox(Object.fromEntries(saved)).json(
    ...EVALUATE,
    '--kernel',
    'reference',
    '--shape-id',
    'b',
  );
  expect([exitCode, last.result.input_scope, Object.keys(last.result.latency_us_by_shape)]).toEqual([
    0,
    'custom',
    ['b'],
  ]);
});
