import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { patch } from '../support/moves.ts';
import { kernel } from '../support/problems.ts';
import { Sandbox, TUNER } from '../support/sandbox.ts';

const EVALUATE = ['evaluate', '--op-dir', 'double', '--kernel', 'start.py'];

test.each([
  [['optimise'], {}, /unknown command 'optimise'/],
  [['optimize'], {}, /required option '--op-dir/],
  [[...TUNER, '--max-iter', '3'], {}, /unknown option '--max-iter'/],
  [[...TUNER, '--max-iters', 'ten'], {}, /--max-iters.*whole number/],
  [[...TUNER, '--min-improvement-pct', '100'], {}, /--min-improvement-pct.*below 100/],
  [[...TUNER, '--threads', '9999'], {}, /--threads 9999 is more than/],
  [[...TUNER, '--agent-cli', 'other'], {}, /choices are claude, codex, pi, qodercli, tuner/],
  [[...TUNER, '--agent-cli', 'claude'], {}, /claude is not on the PATH.*npm install/],
  [[...TUNER, '--python', '/bin/true'], {}, /--python \/bin\/true cannot be used/],
  [[...TUNER, '--platform', '../up'], {}, /--platform/],
  [[...TUNER, '--workspace', 'start.py'], {}, /cannot be used as a workspace/],
  [[...TUNER, '--op-dir', 'absent'], {}, /folder absent does not exist/],
  [[...TUNER, '--op-dir', 'home'], {}, /home\/reference.py does not exist/],
  [[...TUNER, '--shape-id', '7'], {}, /no shape "7"; the ids are 0/],
  [TUNER, { 'double/shapes.json': '{\n"0": {,}' }, /shapes.json is not valid JSON.* line 2/],
  [TUNER, { 'double/shapes.json': '{}' }, /shapes.json: it holds no shapes/],
  [TUNER, { 'double/shapes.json': '{"0": {}}' }, /shapes.json: 0.input_kwargs/],
  [
    TUNER,
    { 'double/reference.py': 'class Model(:' },
    /the reference fails on shape 0: SyntaxError.*\n {2}at reference.py:1/,
  ],
  [TUNER, { 'double/input.py': 'def make(): pass' }, /input.py does not define _make_inputs/],
  [TUNER, { 'double/reference.py': kernel('return y') }, /the reference fails on shape 0: NameError/],
  [[...TUNER, '--initial-kernel', 'absent.py'], {}, /the kernel absent.py does not exist/],
  [TUNER, { 'start.py': kernel('return x', 'A = 1  # tune: 2') }, /the initial kernel is wrong on shape 0/],
  [TUNER, { 'start.py': kernel('return x * 2 + 1') }, /start.py declares nothing for the tuner/],
  [[...TUNER, '--target-util', '101'], {}, /--target-util.*from 0 to 100/],
  [TUNER, { 'start.py': 'A = 1  # tune: big' }, /line 1 of the kernel cannot be tuned/],
  [TUNER, { 'start.py': 'x'.repeat(2 ** 24 + 1) }, /larger than the limit of 16 MiB/],
  [TUNER, { 'kernel_opt_double_cpu/kernel.py': 'mine' }, /is not empty/],
  [[...TUNER, '--budget-usd', '$5'], {}, /--budget-usd.*number above 0/],
  [[...TUNER, '--budget-usd', '5', '--model', 'home-made'], {}, /price of the model "home-made" is not known/],
  [[...TUNER, '--price', 'm=3'], {}, /--price.*like my-model=3,15/],
  [[...TUNER, '--deadline', '8'], {}, /--deadline.*duration such as/],
  [[...TUNER, '--deadline', '2030-13-01T08:00'], {}, /--deadline.*duration such as/],
  [[...TUNER, '--deadline', '2031-02-30T08:00'], {}, /--deadline.*duration such as/],
  [[...TUNER, '--skill', 'home'], {}, /home\/SKILL.md does not exist/],
  [[...TUNER, '--skill', 'a/s', '--skill', 'b/s'], { 'a/s/SKILL.md': 'A', 'b/s/SKILL.md': 'B' }, /the same name/],
  [
    [...TUNER, '--patch', 'p.json'],
    patch('agent', { sandbox: 'bwrap', bwrap_executable: 'absent' }, 'p.json'),
    /absent was not found/,
  ],
  [[...TUNER, '--profile', 'heavy'], {}, /no profile "heavy"/],
  [[...TUNER, '--patch', 'p.json'], {}, /the patch p.json does not exist/],
  [
    [...TUNER, '--patch', 'p.json'],
    { 'p.json': '{"api_version": 2, "patches": []}' },
    /p.json: api_version: must be 1/,
  ],
  [[...EVALUATE, '--kernel', 'absent.py', '--json'], {}, /the kernel absent.py does not exist/],
  [
    [...EVALUATE, '--json'],
    { 'double/input.py': 'import absent' },
    /cannot be loaded: ModuleNotFoundError.*\n {2}at input.py:1/,
  ],
  [['status'], {}, /there is no campaign in/],
  [['control', 'stop'], {}, /choices are pause, resume, cancel/],
])('%j gets one message and exit 2, and nothing is left (%#)', async (args, files, cause) => {
  const sandbox = new Sandbox(files);
  const before = readdirSync(sandbox.root, { recursive: true });
  const { exitCode, stdout, stderr } = await sandbox.assay(...args);
  expect(stderr).toMatch(cause);
  expect([exitCode, stdout, stderr.match(/^assay: /gm)?.length, stderr.startsWith('assay: ')]).toEqual([
    2,
    '',
    1,
    true,
  ]);
  expect(readdirSync(sandbox.root, { recursive: true }).filter((path) => !path.startsWith('home/'))).toEqual(before);
  expect(sandbox.processes()).toEqual([]);
});
