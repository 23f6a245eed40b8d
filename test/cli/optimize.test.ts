import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { platformOf } from '../../src/cli/platform.ts';
import { tempFolder, writeFiles } from '../support/folders.ts';
import {
  DEFINITION,
  kernelBenchFile,
  model,
  run,
  safetensors,
  solFolder,
  solutionFile,
  workloadLines,
} from '../support/formats.ts';
import { kernel, SPIN, TUNABLE } from '../support/problems.ts';
import { python } from '../support/programs.ts';
import { Sandbox, TUNER } from '../support/sandbox.ts';

test("`npm start`'s campaign promotes a kernel that a separate evaluation confirms and that runs without Assay", {
  timeout: 300_000,
}, async () => {
  const sandbox = new Sandbox();
  cpSync('examples', join(sandbox.root, 'examples'), { recursive: true });
  const { exitCode, stdout, stderr } = await sandbox.assay(...manifest.scripts.start.split(' ').slice(2));
  expect(exitCode).toBe(0);
  expect(stdout).toMatch(/over the reference: [\d.]+x.*\n {2}from the starting kernel: .*\n {2}from tuning: /);
  expect(stderr).toMatch(/v\d promoted/);
  expect(stderr).not.toContain('\u001b');

  const folder = join(sandbox.root, 'kernel_opt_rms_norm_cpu');
  const { last } = await sandbox.json(
    'evaluate',
    '--op-dir',
    'examples/rms_norm',
    '--kernel',
    join(folder, 'kernel.py'),
    '--baseline',
    'reference',
  );
  expect(last.result).toMatchObject({ correct: true, comparison: { verdict: 'faster' } });

  const use =
    'import torch, kernel; print(kernel.Model(0.0)(torch.full((2, 37), 3.0).bfloat16(), torch.ones(37).bfloat16()).sum().item())';
  expect((await execa(python, ['-c', use], { cwd: folder, env: sandbox.env, extendEnv: false })).stdout).toBe('74.0');
  expect([sandbox.processes(), readdirSync(sandbox.env.TMPDIR)]).toEqual([[], []]);
});

test('each promotion is a commit with its facts; a rerun changes nothing; a raised limit goes on', async () => {
  const sandbox = new Sandbox();
  const first = await sandbox.json(...TUNER, '--max-iters', '1');
  expect(first).toMatchObject({
    exitCode: 0,
    lines: [{ status: 'completed', episodes: 1, promotions: 2, kernel_path: join(sandbox.campaign, 'kernel.py') }],
  });
  expect(readFileSync(first.last.kernel_path, 'utf8')).toBe(TUNABLE.replace('DELAY = 700', 'DELAY = 300'));
  expect([sandbox.versions(), sandbox.git('status', '--porcelain')]).toEqual([['v0', 'v1', 'v2'], '']);
  const [v1, v2] = [1, 2].map((number) => JSON.parse(sandbox.git('show', `HEAD:versions/v${number}.json`)));
  expect(v2).toMatchObject({
    format: 1,
    baseline_kernel_id: v1.kernel_id,
    result: { correct: true, comparison: { verdict: 'faster' } },
    device: { threads: 1 },
  });
  expect([first.last.weaknesses, existsSync(join(sandbox.campaign, 'assay_native.py'))]).toEqual([{}, false]);

  expect((await sandbox.json(...TUNER, '--max-iters', '1')).last).toEqual(first.last);
  const more = await sandbox.json(...TUNER, '--max-iters', '9', '--max-stall', '2');
  expect(more.last).toMatchObject({ run: first.last.run, reason: 'reached --max-stall 2', episodes: 3, promotions: 2 });
});

test('a resume keeps its patches, and refuses other settings or an edited kernel without losing anything', async () => {
  const patch = (seconds: number) =>
    JSON.stringify({ api_version: 1, patches: [{ id: 'agent', config: { timeout_seconds: seconds } }] });
  const sandbox = new Sandbox({ 'first.json': patch(1e-3), 'second.json': patch(60) });
  const args = [...TUNER, '--max-iters', '0'];
  await sandbox.assay(...args, '--patch', 'first.json');
  expect((await sandbox.assay(...args, '--max-iters', '1')).stderr).toContain('ran out of time');

  const refusal = (cause: string) => ({ exitCode: 2, stderr: expect.stringContaining(cause) });
  expect(await sandbox.assay(...args, '--patch', 'second.json', '--rtol', '0.5')).toMatchObject(
    refusal('different --rtol, --profile or --patch'),
  );
  writeFiles(sandbox.campaign, { 'kernel.py': 'my own work' });
  expect(await sandbox.assay(...args)).toMatchObject(refusal('has been edited'));
  expect(readFileSync(join(sandbox.campaign, 'kernel.py'), 'utf8')).toBe('my own work');
  renameSync(join(sandbox.campaign, 'kernel.py'), join(sandbox.root, 'mine.py'));
  expect(readFileSync((await sandbox.json(...args)).last.kernel_path, 'utf8')).toBe(TUNABLE);
  writeFiles(sandbox.root, { 'double/reference.py': kernel('return x + x + 1') });
  expect(await sandbox.assay(...args)).toMatchObject(refusal('different reference.py'));
});

test('given no kernel, the tuner tries the modes of torch.compile', { timeout: 600_000 }, async () => {
  const chain =
    'import torch\n\nclass Model(torch.nn.Module):\n    def forward(self, x):\n        for _ in range(60):\n            x = x * 0.99 + 0.01\n        return x\n';
  const sandbox = new Sandbox({ 'double/reference.py': chain });
  // torch.compile cannot build in a path with a space.
  sandbox.env.ASSAY_CACHE_DIR = tempFolder({}, 'assay-test-');
  const { last, stderr } = await sandbox.json(...TUNER.slice(0, -2), '--max-iters', '2');
  expect(stderr).toMatch(/won: Best of 3 settings: COMPILE_MODE = .*That is the incumbent/s);
  expect(last).toMatchObject({ status: 'completed', episodes: 2, promotions: 1 });
  expect(readFileSync(last.kernel_path, 'utf8')).toContain('torch.compile');
});

const CHAIN = 'for _ in range(60):\n    x = x * 0.99 + 0.01\nreturn x';

test.each([
  [
    'KernelBench',
    () => kernelBenchFile(model('x', CHAIN)),
    'kernel.py',
    /torch.compile\(Model.forward.*\nModelNew = Model/,
  ],
  [
    'SOL-ExecBench',
    () => solFolder({ reference: run('x, factor', CHAIN) }),
    'solution.json',
    /run = torch.compile\(run/,
  ],
])(
  'the tuner compiles a %s reference, and the commit suits that benchmark',
  { timeout: 600_000 },
  async (_, pose, file, text) => {
    const sandbox = new Sandbox();
    sandbox.env.ASSAY_CACHE_DIR = tempFolder({}, 'assay-test-');
    const { last, stderr } = await sandbox.json(
      'optimize',
      '--op-dir',
      pose(),
      '--agent-cli',
      'tuner',
      '--max-iters',
      '1',
    );
    expect(last, stderr).toMatchObject({ status: 'completed', promotions: 1 });
    const { stdout } = await execa('git', ['show', `HEAD:${file}`], { cwd: join(last.kernel_path, '..') });
    expect(stdout).toMatch(text);
  },
);

test('a campaign starts from a solution.json, and refuses to resume with other data or another tolerance', async () => {
  const taking = (delay: string) => `${SPIN}\n${run('x, factor', `spin(${delay})\nreturn x * factor + 1`)}`;
  const blob = (offset: number) =>
    safetensors({
      x: { dtype: 'F32', shape: [20, 50], data: Float32Array.from({ length: 1000 }, (_, at) => Math.sin(at + offset)) },
    });
  const inputs = {
    x: { type: 'safetensors', path: 'x.safetensors', tensor_key: 'x' },
    factor: { type: 'scalar', value: 2.5 },
  };
  const problem = solFolder({ ...DEFINITION, reference: taking('1500') }, [{ inputs }], { 'x.safetensors': blob(0) });
  const start = solutionFile(
    { 'kernel.py': `DELAY = 700  # tune: 300\n${taking('DELAY')}` },
    { destination_passing_style: false },
  );
  const sandbox = new Sandbox();
  const args = [...TUNER, '--op-dir', problem, '--initial-kernel', start, '--max-iters', '1'];
  const { last, stderr } = await sandbox.json(...args);
  expect(last, stderr).toMatchObject({ status: 'completed', promotions: 2 });
  const { sources } = JSON.parse(readFileSync(join(last.kernel_path, '../solution.json'), 'utf8'));
  expect(sources).toEqual([{ path: 'kernel.py', content: expect.stringContaining('DELAY = 300') }]);

  writeFiles(problem, { 'x.safetensors': blob(1) });
  expect(await sandbox.assay(...args)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('different x.safetensors.'),
  });
  writeFiles(problem, { 'workload.jsonl': workloadLines({ inputs, tolerance: { max_atol: 0.5 } }) });
  expect((await sandbox.assay(...args)).stderr).toMatch(/different workload.jsonl, x.safetensors, tolerance/);
});

test('--target-util stops a campaign at the measured share of the peak, and can be changed on resume', async () => {
  const sandbox = new Sandbox();
  const first = await sandbox.json(...TUNER, '--target-util', '0.0001');
  expect(first.last).toMatchObject({ reason: 'reached --target-util 0.0001', episodes: 0, promotions: 1 });
  expect(first.last.utilisation_pct).toBe(
    JSON.parse(sandbox.git('show', 'HEAD:versions/v1.json')).result.utilisation_pct,
  );
  const { stdout } = await sandbox.assay(...TUNER, '--target-util', '0', '--max-iters', '1');
  expect(stdout).toMatch(/reached --max-iters 1.*\nBest kernel: v2, .* \([\d.]+% of the device's peak\)/);
});

test('the user is told of a problem that needs no work, and of kernels that are not confined', async () => {
  const sandbox = new Sandbox({
    'double/reference.py': kernel('return x.clone()'),
    'bin/bwrap': '#!/bin/sh\nexit 1\n',
  });
  chmodSync(join(sandbox.root, 'bin/bwrap'), 0o755);
  sandbox.env.PATH = `${join(sandbox.root, 'bin')}:${sandbox.env.PATH}`;
  const { stdout, stderr } = await sandbox.assay(...TUNER.slice(0, -2), '--max-iters', '0');
  for (const output of [stdout, stderr]) expect(output).toMatch(/take no work.*\n {2}on shape 0: a copy of x/);
  expect(stderr.match(/not confined.*Bubblewrap/g)).toHaveLength(1);
  expect((await sandbox.json('status')).last.weaknesses).toEqual({ 0: ['a copy of x'] });
});

test('a provider that cannot start is named, and does not bind the workspace', async () => {
  const patches = [
    { id: 'agent', remove: true },
    { id: 'agent', insert: { name: './broken.mjs' } },
  ];
  const sandbox = new Sandbox({
    'broken.mjs': "export default { start() { throw new Error('no licence'); } };",
    'p.json': JSON.stringify({ api_version: 1, patches }),
  });
  expect(await sandbox.assay(...TUNER, '--patch', 'p.json')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/^assay: the provider .*broken.mjs cannot start as "agent": no licence$/),
  });
  expect((await sandbox.json(...TUNER, '--max-iters', '0')).last).toMatchObject({ status: 'completed' });
});

test.each([
  ['NVIDIA H100 80GB HBM3', 'H100'],
  ['NVIDIA A100-SXM4-80GB', 'A100'],
  ['NVIDIA GeForce RTX 4070 Ti SUPER', 'RTX4070Ti'],
  ['AMD Instinct MI300X', 'MI300X'],
  ['AMD Radeon Graphics', 'gfx1100'],
])('the platform of %s is %s', (name, platform) => {
  expect(platformOf({ name, arch: 'gfx1100' })).toBe(platform);
});
