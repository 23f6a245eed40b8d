// How near a whole call comes to the best that the device was seen to do.
import { z } from 'zod';
import type { Peak } from '../../device/device.ts';
import { referenceOf } from '../problem.ts';
import { secondsAtPeak } from '../roofline.ts';
import { rounded, sum } from '../statistics.ts';
import { ask, KernelFault, type Subject } from './subject.ts';
import type { Rate, Utilisation } from './tasks.ts';

/** `flops` is by type of number, named as in `Peak`. */
type Work = { source: Utilisation['source']; bytes: number; flops: Record<string, number> };

const Counted = z.object({ bytes_by_type: z.record(z.string(), z.number()), flops: z.number() });
const TYPES: Record<string, string> = { float32: 'fp32', bfloat16: 'bf16', float16: 'fp16' };

const COUNTED =
  'Bytes are those of the inputs, parameters and outputs. FLOPs are counted in matrix products, convolutions and attention only.';

export async function measureUtilisation(
  subject: Subject,
  microseconds: number,
): Promise<{ utilisation?: Utilisation; notes: string[] }> {
  const roofline = subject.job.problem.rooflines[subject.shape];
  const work = roofline ? { ...roofline, source: 'roofline' as const } : await countWork(subject);
  if (!work || !microseconds) return { notes: ['The work in this shape could not be set against the peak.'] };
  const peak = await subject.device.peak(subject.job.signal);
  return { utilisation: utilisationOf(work, peak, microseconds / 1e6), notes: roofline ? [] : [COUNTED] };
}

/** On the reference, because native code hides its work. */
async function countWork(subject: Subject): Promise<Work | null> {
  try {
    const reference = { ...subject, source: referenceOf(subject.job.problem) };
    const { bytes_by_type, flops } = await ask(reference, 'count_work', {}, Counted);
    const largestFirst = Object.entries(bytes_by_type).sort(([, a], [, b]) => b - a);
    const type = largestFirst.find(([name]) => name.includes('float'))?.[0] ?? 'integer';
    return { source: 'counted', bytes: sum(Object.values(bytes_by_type)), flops: { [TYPES[type] ?? type]: flops } };
  } catch (error) {
    if (error instanceof KernelFault) return null;
    throw error;
  }
}

export function utilisationOf({ source, bytes, flops }: Work, peak: Peak, seconds: number): Utilisation {
  const rate = (amount: number, leastSeconds: number): Rate | null =>
    leastSeconds > 0
      ? {
          achieved_per_second: rounded(amount / seconds),
          peak_per_second: rounded(amount / leastSeconds),
          pct_of_peak: rounded((100 * leastSeconds) / seconds),
        }
      : null;
  const total = sum(Object.values(flops));
  const { moving, computing } = secondsAtPeak({ bytes, flops }, peak);
  const bound = computing >= moving ? 'compute' : computing < moving ? 'memory' : null;
  return { source, bytes, flops: total, bandwidth: rate(bytes, moving), compute: rate(total, computing), bound };
}
