// The tools that need a GPU cannot run here, so these are written by hand in the formats that they print.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BUDGET_BYTES, clip, firstKernels, sizeOf } from '../../src/kernel/inspection/bounds.ts';
import { byName, choose, functionNameOf } from '../../src/kernel/inspection/launches.ts';
import { parseNcu } from '../../src/kernel/inspection/ncu.ts';
import { classify, METRICS } from '../../src/kernel/inspection/ncu-findings.ts';
import { parseRocprof } from '../../src/kernel/inspection/rocprof.ts';
import { parseComputeSanitizer } from '../../src/kernel/inspection/sanitizer-reports.ts';
import { DevTask, ProfileTask } from '../../src/kernel/inspection/tasks.ts';
import { utilisationOf } from '../../src/kernel/inspection/utilisation.ts';
import { NCU_LOG, SANITIZER_LOGS } from '../support/gpu-output.ts';

const kernel = `kernel-${'0'.repeat(32)}`;
const asking = (options = {}) => ProfileTask.parse({ operation: 'profile', kernel, shape: '0', ...options });

describe("ncu's raw page", () => {
  test('gives a launch for each row, whatever is printed around it', () => {
    const launches = parseNcu(NCU_LOG, asking({ counters: ['dram__bytes_read'] }));
    expect(launches.map(({ name, duration_us, bound }) => [name, duration_us, bound])).toEqual([
      ['void scale<float, (int)4>(float *, int)', 1234.56, 'memory'],
      ['reduce', 2.048, 'compute'],
      ['void scale<float, (int)4>(float *, int)', 10, 'memory'],
    ]);
    expect(launches[0]).toMatchObject({ compute_sol_pct: 20.5, mem_sol_pct: 91.25, dram_pct: 90, occupancy_pct: 75 });
    expect(launches[0].metrics).toEqual({ 'dram__bytes_read.sum': 4194304 });
    expect(launches[1].dram_pct).toBeUndefined();
    expect(launches[1].findings).toEqual([
      { finding: 'small grid', confidence: 'high', symptom: 'low-sm-utilization', evidence: `${METRICS.waves} = 0.01` },
    ]);
  });

  test('launches of one name add up, and keep the counters of the longest', () => {
    const [first] = byName(parseNcu(NCU_LOG, asking()).reverse());
    expect(first).toMatchObject({ launches: 2, duration_us: 1244.56, mem_sol_pct: 91.25 });
  });
});

test.each([
  [{}, []],
  [{ waves: 0.4, blocks: 10, multiprocessors: 132 }, ['small grid, high']],
  [{ waves: 0.9, blocks: 120, multiprocessors: 132 }, ['small grid, medium']],
  [{ waves: 1.2 }, ['tail effect, medium']],
  [{ waves: 1.9 }, []],
  [{ loadSectors: 320, loadRequests: 10, wastedSectors: 280 }, ['uncoalesced loads, high']],
  [{ loadSectors: 320, loadRequests: 10 }, ['uncoalesced loads, high']],
  [{ loadSectors: 160, loadRequests: 10, wastedSectors: 0 }, []],
  [{ shortScoreboard: 3, conflicts: 0 }, []],
  [{ loadSectors: 0, loadRequests: 0, storedPerSector: 0 }, []],
  [{ storedPerSector: 8 }, ['sparse writes, medium']],
  [{ longScoreboard: 4, dramReads: 5 }, ['latency-bound, high']],
  [{ longScoreboard: 4, dramReads: 50 }, ['latency-bound, medium', 'pipeline bubbles, medium']],
  [{ fma: 60 }, ['no tensor cores, high']],
  [{ fma: 60, tensor: 30 }, []],
  [{ reductions: 5, throttle: 2 }, ['atomic contention, low']],
  [{ atomics: 0, reductions: 0, throttle: 2 }, []],
  [{ shortScoreboard: 3, barrier: 3 }, ['barrier overhead, medium', 'bank conflicts, low']],
  [{ possibleOccupancy: 100, occupancy: 40 }, ['low occupancy, medium']],
  [{ possibleOccupancy: 25, occupancy: 10 }, []],
  [{ localStores: 1, registers: 255 }, ['register spill, high']],
  [{ localStores: 0, registers: 255 }, ['register spill, medium']],
  [{ fp64: 2, activeThreads: 16 }, ['stray FP64, medium', 'divergence, medium']],
  [{ memory: 80, compute: 20 }, ['memory-bound, medium']],
  [{ memory: 80, compute: 20, storedPerSector: 8 }, ['sparse writes, medium']],
])('%j is classified as %j', (readings, expected) => {
  const metrics = Object.fromEntries(Object.entries(readings).map(([key, value]) => [METRICS[key], value]));
  expect(classify(metrics).map(({ finding, confidence }) => `${finding}, ${confidence}`)).toEqual(expected);
});

describe("compute-sanitizer's report", () => {
  test('groups the threads that made one error', () => {
    const { errors, ...rest } = parseComputeSanitizer(SANITIZER_LOGS.overrun);
    expect(rest).toEqual({ error_count: 130, isComplete: true, trouble: null });
    expect(errors.map(({ kind, where, count }) => [kind, where, count])).toEqual([
      ['Invalid __global__ write of size 4 bytes', 'scale(float *)+0x90 in kernel.cu:7', 2],
      ['Invalid __shared__ read of size 2 bytes', 'scale(float *)+0x120 in kernel.cu:9', 1],
    ]);
    expect(errors[0].report).toContain('1 bytes after the nearest allocation');
  });

  test('a race is an error, though the tool may only warn of it', () => {
    expect(parseComputeSanitizer(SANITIZER_LOGS.race)).toMatchObject({
      error_count: 1,
      errors: [{ kind: 'Race reported between Write access', where: 'sum(float *)+0x70 in kernel.cu:4' }],
    });
  });

  test('a clean run, a run cut short and a tool that cannot work are told apart', () => {
    expect(parseComputeSanitizer(SANITIZER_LOGS.clean)).toMatchObject({ errors: [], isComplete: true, trouble: null });
    expect(parseComputeSanitizer(SANITIZER_LOGS.cutShort)).toMatchObject({ errors: [], isComplete: false });
    expect(parseComputeSanitizer(SANITIZER_LOGS.unsupported)).toMatchObject({
      errors: [],
      trouble: expect.stringContaining('Device not supported'),
    });
  });
});

test("rocprofv3's rows become the launches after the marker, in order and with their counters", () => {
  const table = `"Dispatch_Id","Kernel_Name","Counter_Name","Counter_Value","Start_Timestamp","End_Timestamp"
4,"second(int, int)","SQ_WAVES",8.000000,317095766790000,317095766791000
1,"warm_up","SQ_WAVES",1.000000,317095766700000,317095766710000
2,"at::cuda::(anonymous namespace)::spin_kernel(long)","SQ_WAVES",1.000000,317095766720000,317095766721000
3,"first","SQ_WAVES",64.000000,317095766765717,317095766775957
3,"first","OccupancyPercent",4.5e-02,317095766765717,317095766775957
`;
  expect(parseRocprof(table)).toEqual([
    { name: 'first', launches: 1, duration_us: 10.24, metrics: { SQ_WAVES: 64, OccupancyPercent: 0.045 } },
    { name: 'second(int, int)', launches: 1, duration_us: 1, metrics: { SQ_WAVES: 8 } },
  ]);
});

describe('choosing launches', () => {
  const names = ['void ns::fill<float, (int)4>(float *)', 'sum', 'fill', `${'a'.repeat(60)}!`];
  const launches = names.map((name, at) => ({ name, launches: 1, duration_us: at }));
  const chosen = (options) => choose(launches, asking(options)).map(({ duration_us }) => duration_us);

  test('by name, regex, skip and count', () => {
    expect(functionNameOf('void at::(anonymous namespace)::add<F<float>, 2>(int) [clone .kd]')).toBe('add');
    expect(chosen({ kernelName: 'fill' })).toEqual([0, 2]);
    expect(chosen({ kernelRegex: '^(sum|fill)$', launchSkip: 1 })).toEqual([2]);
    expect(chosen({ launchSkip: 1, launchCount: 2 })).toEqual([1, 2]);
  });

  test('a name that matches nothing lists those that there are', () => {
    expect(() => chosen({ kernelName: 'add' })).toThrow(/no launch is left[\s\S]*\nsum\n/);
  });

  test.each(['(', '^(a+)+$'])('the regex %s is refused', (kernelRegex) => {
    expect(() => chosen({ kernelRegex })).toThrow('the kernel regex cannot be used');
  });
});

test('utilisation sets each type of work against its own peak', () => {
  const peak = { bandwidth: [{ bytes: 1e9, bytesPerSecond: 1e10 }], flopsPerSecond: { fp32: 1e10, bf16: 4e10 } };
  const work = { source: 'roofline', bytes: 1e9, flops: { fp32: 1e9, bf16: 4e9, fp8: 0 } };
  expect(utilisationOf(work, peak, 0.5)).toMatchObject({
    bandwidth: { achieved_per_second: 2e9, peak_per_second: 1e10, pct_of_peak: 20 },
    compute: { achieved_per_second: 1e10, pct_of_peak: 40 },
    bound: 'compute',
  });
  expect(utilisationOf({ ...work, flops: { fp8: 1 } }, peak, 0.5)).toMatchObject({ compute: null, bound: null });
});

test('any text is clipped to its bytes of JSON, and text that fits is left alone', () => {
  const text = fc.string({ unit: fc.constantFrom('a', '\0', '"', '語', '😀'), maxLength: 300, size: 'max' });
  const clips = fc.property(
    text,
    fc.integer({ min: 8, max: 600 }),
    fc.constantFrom('start', 'end'),
    (all, bytes, keep) => {
      const clipped = clip(all, bytes, keep);
      return sizeOf(clipped) <= bytes && (sizeOf(all) <= bytes ? clipped === all : clipped.includes('…'));
    },
  );
  fc.assert(clips, { seed: 1 });
  expect(firstKernels(Array(50).fill('k'))).toHaveLength(32);
  expect(firstKernels(Array(5).fill('k'.repeat(BUDGET_BYTES / 3)))).toHaveLength(2);
});

test.each(['', '/etc/passwd', '../up', 'a/../../up', 'a//b', 'a\0'])('dev refuses the path %j', (path) => {
  const task = { operation: 'dev', argv: ['true'] };
  expect(DevTask.safeParse({ ...task, sync: ['out/a.txt'], files: { 'in/a.py': kernel } }).success).toBe(true);
  expect(DevTask.safeParse({ ...task, sync: [path] }).success).toBe(false);
  expect(DevTask.safeParse({ ...task, files: { [path]: kernel } }).success).toBe(false);
});
