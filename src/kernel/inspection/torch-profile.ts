// PyTorch's own profiler, which needs no other program and no rights to hardware counters.
import { z } from 'zod';
import { InputError } from '../../system/errors.ts';
import { median } from '../statistics.ts';
import { type Capture, choose, type Launch, totalOf } from './launches.ts';
import { ask, type Subject } from './subject.ts';
import type { ProfileTask } from './tasks.ts';
import { measureUtilisation } from './utilisation.ts';

const Microseconds = z.number().min(0).max(1e12);
/** For each call that was timed, by name. Rounding can leave a region's own time just under zero. */
const Tallies = z.array(z.record(z.string(), z.object({ launches: z.int().min(0), us: z.number() }))).max(100);

const Operations = z.object({
  call_us: z.array(Microseconds).min(1),
  natives: Tallies,
  operators: Tallies,
  interpreted: z.boolean(),
});
const Launches = z.array(z.object({ name: z.string(), us: Microseconds }));

const INTERPRETED = "Triton's interpreter ran the Triton kernels, so these times say nothing about a GPU.";

export async function captureWithTorch(subject: Subject, task: ProfileTask): Promise<Capture> {
  if (task.counters.length) throw new InputError("hardware counters need a GPU and its vendor's profiler");
  const { launches, notes } = await (subject.facts.kind === 'cpu' ? onCpu(subject) : onGpu(subject));
  const chosen = choose(launches, task);
  if (task.level === 'survey') return { launches: chosen, notes };
  const measured = await measureUtilisation(subject, totalOf(launches));
  return { launches: chosen, notes: [...notes, ...measured.notes], utilisation: measured.utilisation };
}

async function onGpu(subject: Subject): Promise<Capture> {
  const found = await ask(subject, 'time_launches', {}, Launches);
  return {
    launches: found.map(({ name, us }) => ({ name, launches: 1, duration_us: us })),
    notes: ["The GPU's caches were warm, so times may be shorter than the referee's."],
  };
}

async function onCpu(subject: Subject): Promise<Capture> {
  const found = await ask(subject, 'time_operations', {}, Operations);
  const call = median(found.call_us);
  const natives = typical(found.natives).map((launch) => ({ ...launch, name: `assay_native::${launch.name}` }));
  const left = Math.max(0, call - totalOf(natives));
  // Operators were timed under the profiler, whose overhead can make them add up to more than the call.
  const slowed = typical(found.operators);
  const scale = Math.min(1, left / totalOf(slowed)) || 0;
  const operators = slowed.map((launch) => ({ ...launch, duration_us: launch.duration_us * scale }));
  const python = { name: 'Python', launches: 1, duration_us: Math.max(0, left - totalOf(operators)) };
  return { launches: [...natives, ...operators, python], notes: found.interpreted ? [INTERPRETED] : [] };
}

function typical(calls: z.infer<typeof Tallies>): Launch[] {
  return [...new Set(calls.flatMap(Object.keys))].map((name) => ({
    name,
    launches: Math.ceil(median(calls.map((call) => call[name]?.launches ?? 0))),
    duration_us: Math.max(0, median(calls.map((call) => call[name]?.us ?? 0))),
  }));
}
