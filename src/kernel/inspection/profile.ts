import { InputError } from '../../system/errors.ts';
import { rounded } from '../statistics.ts';
import { clipName, firstKernels } from './bounds.ts';
import { byName, totalOf } from './launches.ts';
import { captureWithNcu } from './ncu.ts';
import { captureWithRocprof } from './rocprof.ts';
import { type Subject, vendorOf } from './subject.ts';
import type { Profile, ProfileTask } from './tasks.ts';
import { captureWithTorch } from './torch-profile.ts';

const OWN_PROFILER = { cpu: 'torch', nvidia: 'ncu', amd: 'rocprofv3' } as const;
const CAPTURE = { torch: captureWithTorch, ncu: captureWithNcu, rocprofv3: captureWithRocprof };

export async function profile(subject: Subject, task: ProfileTask): Promise<Profile> {
  const own = OWN_PROFILER[vendorOf(subject.facts.arch)];
  const profiler = task.profiler === 'auto' ? own : task.profiler;
  if (profiler !== own && profiler !== 'torch')
    throw new InputError(`${profiler} cannot profile ${subject.facts.name}; use ${own}`);
  if (task.kernelName !== null && task.kernelRegex !== null)
    throw new InputError("give a kernel's name or a regex, not both");

  const { launches, notes, utilisation } = await CAPTURE[profiler](subject, task);
  const total = totalOf(launches);
  const all = byName(launches).map(({ name, launches, duration_us, ...counters }) => ({
    name: clipName(name),
    launches,
    duration_us: rounded(duration_us),
    share_pct: rounded(total && (100 * duration_us) / total),
    ...counters,
  }));
  const kernels = firstKernels(all, task.topKernels);
  return {
    ok: true,
    shape_id: subject.shape,
    profiler,
    level: task.level,
    kernels,
    kernel_count: all.length,
    kernels_omitted: all.length - kernels.length,
    total_duration_us: rounded(total),
    dominant_kernel: all[0]?.name ?? null,
    ...(utilisation && { utilisation }),
    notes,
  };
}
