// The GPU is absent, so its tools are scripted: each is a shell script that writes what the real one would.
import { describe, expect, test } from 'vitest';
import { InputError } from '../../src/system/errors.ts';
import { NCU_LOG, SANITIZER_LOGS } from '../support/gpu-output.ts';
import { startInspecting } from '../support/inspecting.ts';

const { look, device } = await startInspecting();

const CAPTURED = '{"found": null}';
const SANITIZED = '{"found": {"pieces": [], "count": 0, "interpreted": false}}';
const RAISED = '{"fault": "ValueError: no"}';

/** The real device, said to be a GPU, on which `tool` leaves these files. */
async function gpuWith(tool: string, left: Record<string, string>, arch = 'sm_90') {
  const facts = { ...(await device.facts()), kind: 'cuda', arch };
  const gpu = {
    argv: [] as string[],
    facts: async () => facts,
    execute(command, signal) {
      gpu.argv = command.argv;
      const files = { ...command.files, [`${tool}.sh`]: '#!/bin/sh\ncp -r left/. .' };
      for (const [name, text] of Object.entries(left)) files[`left/${name}`] = text;
      const install = `mkdir bin; install ${tool}.sh bin/${tool}; PATH="$PWD/bin:$PATH" exec "$@"`;
      return device.execute({ ...command, files, argv: ['sh', '-c', install, 'sh', ...command.argv] }, signal);
    },
  };
  return gpu;
}

async function refusal(looking: Promise<unknown>) {
  const error = await looking.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  return error.message;
}

describe('ncu', () => {
  test('is told to leave the clocks alone, and its launches are added up', async () => {
    const on = await gpuWith('ncu', { 'ncu.log': NCU_LOG, 'answer.json': CAPTURED });
    const result = await look('profile', '', { kernelRegex: 'a b|$(c)', launchSkip: 2 }, { on });
    expect(on.argv).toEqual(
      expect.arrayContaining(['--clock-control=none', '--kernel-name=regex:a b|$(c)', '--launch-skip=2']),
    );
    expect(result).toMatchObject({ profiler: 'ncu', kernel_count: 2, total_duration_us: 1246.61, notes: [] });
    expect(result.kernels[0]).toMatchObject({ launches: 2, bound: 'memory', findings: [{ finding: 'memory-bound' }] });
  });

  test.each([
    ['==ERROR== ERR_NVGPUCTRPERM - no permission', 'NVreg_RestrictProfilingToAdminUsers=0'],
    ['==ERROR== Failed to find metric nonsense', 'Failed to find metric nonsense'],
    ['==WARNING== No kernels were profiled.\nAvailable Kernels:\n1. scale', '1. scale'],
  ])('%j is explained', async (log, message) => {
    const on = await gpuWith('ncu', { 'ncu.log': log, 'answer.json': CAPTURED });
    expect(await refusal(look('profile', '', {}, { on }))).toContain(message);
  });

  test("a kernel's own failure is not blamed on it", async () => {
    const log = '==ERROR== The application returned an error code (1).';
    const on = await gpuWith('ncu', { 'ncu.log': log, 'answer.json': RAISED });
    expect(await look('profile', '', {}, { on })).toEqual({ ok: false, message: 'ValueError: no' });
    expect(await refusal(look('profile', '', { level: 'deep' }, { on }))).toContain("needs a kernel's name");
  });
});

describe('compute-sanitizer', () => {
  const sanitizing = async (log: string, answer: string) => {
    const on = await gpuWith('compute-sanitizer', { 'sanitizer.log': log, 'answer.json': answer });
    return look('check', '', { sanitize: 'memcheck' }, { on });
  };

  test('its finding counts for more than the exception that follows from it', async () => {
    expect(await sanitizing(SANITIZER_LOGS.overrun, RAISED)).toMatchObject({
      ok: false,
      message: expect.stringContaining(
        'Invalid __global__ write of size 4 bytes at scale(float *)+0x90 in kernel.cu:7',
      ),
    });
  });

  test('a pass takes a clean summary and a call that returned', async () => {
    expect(await sanitizing(SANITIZER_LOGS.clean, SANITIZED)).toMatchObject({
      ok: true,
      sanitizer: { error_count: 0 },
    });
    expect(await sanitizing(SANITIZER_LOGS.clean, RAISED)).toMatchObject({ ok: false });
    expect(await refusal(sanitizing('', SANITIZED))).toContain('gave no verdict');
    expect(await refusal(sanitizing(SANITIZER_LOGS.cutShort, ''))).toContain('could not start CUDA');
    expect(await refusal(sanitizing(SANITIZER_LOGS.unsupported, RAISED))).toContain('Device not supported');
  });
});

test('a profile from rocprofv3 says that it is unverified', async () => {
  const trace = '"Dispatch_Id","Kernel_Name","Start_Timestamp","End_Timestamp"\n1,"scale",1000,3500\n';
  const on = await gpuWith('rocprofv3', { 'rocprof/run_kernel_trace.csv': trace, 'answer.json': CAPTURED }, 'gfx942');
  expect(await look('profile', '', { level: 'survey' }, { on })).toMatchObject({
    kernels: [{ name: 'scale', duration_us: 2.5 }],
    notes: [expect.stringContaining('Unverified')],
  });
});

test('a tool that is not installed is named', async () => {
  const gpu = await gpuWith('other', {});
  const renamed = (word: string) => (word === 'ncu' ? 'ncu-that-is-absent' : word);
  const execute = (command, signal) => gpu.execute({ ...command, argv: command.argv.map(renamed) }, signal);
  expect(await refusal(look('profile', '', {}, { on: { ...gpu, execute } }))).toContain('ncu is not installed');
});
