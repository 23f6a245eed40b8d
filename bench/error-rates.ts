// How often a comparison finds a gain that is not there, and misses one that is.
import { availableParallelism } from 'node:os';
import { median } from '../src/kernel/statistics.ts';
import { spawnGuarded } from '../src/system/guardian.ts';
import type { Figure } from './figure.ts';
import { folderOf, type Judge, withReferee } from './judging.ts';

const COMPARISONS = { identical: Number(process.env.COMPARISONS ?? 300), gain: Number(process.env.COMPARISONS ?? 100) };
const PASSES = 20;

// The work is done in passes that each give the whole answer, so one pass fewer takes a known share off the time.
const SOURCE = `
#include <stdint.h>
void polynomial(const float *x, float *out, int64_t n, int64_t passes) {
#pragma omp parallel
  for (int64_t pass = 0; pass < passes; pass++) {
#pragma omp for schedule(static) nowait
    for (int64_t i = 0; i < n; i++) {
      float y = 1;
#pragma GCC unroll 64
      for (int term = 0; term < 64; term++) y = y * 0.5f + x[i];
      out[i] = y;
    }
    __asm__ volatile("" ::: "memory");
  }
}`;

const kernelOf = (passes: number, remark = ''): string => `import assay_native, torch  # ${remark}
polynomial = assay_native.function('''${SOURCE}''', "polynomial", flags=["-fopenmp"])
class Model(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        polynomial(x, out, x.numel(), ${passes})
        return out
`;

function problemOf(threads: number): string {
  const shapes = [2 ** 12, 2 ** 13, 2 ** 14].map((n, id) => [id, { input_kwargs: { n: n * threads } }]);
  return folderOf({
    'reference.py': 'import torch\nclass Model(torch.nn.Module):\n    def forward(self, x):\n        return x * 2\n',
    'input.py': 'import torch\ndef _make_inputs(n):\n    return {"x": torch.randn(n)}\n',
    'shapes.json': JSON.stringify(Object.fromEntries(shapes)),
  });
}

export async function errorRates(): Promise<Figure[]> {
  const busy = spawnGuarded(process.execPath, ['-e', 'for (;;);'], {});
  const single = await withReferee(1, (judge) => rates(judge, 1, 'one thread, another core busy')).finally(
    busy.killTree,
  );
  const threads = Math.min(availableParallelism(), 4);
  return [...single, ...(await withReferee(threads, (judge) => rates(judge, threads, `${threads} threads, quiet`)))];
}

async function rates(judge: Judge, threads: number, conditions: string): Promise<Figure[]> {
  const folder = problemOf(threads);
  const tally = async (kernel: string, count: number, isGain = false): Promise<string> => {
    const [started, speedups, times] = [performance.now(), [] as number[], [] as number[]];
    let faster = 0;
    for (let done = 0; done < count; done++) {
      const { comparison, diagnostics, latency_us_geomean } = await judge(folder, kernel, kernelOf(PASSES));
      if (!comparison?.speedup) throw new Error(`no comparison: ${JSON.stringify(comparison ?? diagnostics)}`);
      if (comparison.verdict === 'faster') faster++;
      else if (isGain) console.error(`  missed: ${comparison.reason}`);
      speedups.push(comparison.speedup);
      times.push(latency_us_geomean ?? NaN);
    }
    const seconds = (performance.now() - started) / count / 1_000;
    return `${faster} of ${count} (median ${median(speedups).toFixed(3)}x at ${median(times).toFixed(0)} us, ${seconds.toFixed(1)} s each)`;
  };
  return [
    {
      what: `identical, called faster: ${conditions}`,
      measured: await tally(kernelOf(PASSES, 'other bytes'), COMPARISONS.identical),
      aim: '1% at most',
    },
    {
      what: `5% less work, called faster: ${conditions}`,
      measured: await tally(kernelOf(PASSES - 1), COMPARISONS.gain, true),
      aim: '95%',
    },
  ];
}
