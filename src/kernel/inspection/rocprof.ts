// AMD's rocprofv3, written from its documentation.
import { parse } from 'csv-parse/sync';
import { z } from 'zod';
import { InputError } from '../../system/errors.ts';
import { clip } from './bounds.ts';
import { type Capture, choose, type Launch, totalOf } from './launches.ts';
import { answerOf, runUnder, type Subject, textOf } from './subject.ts';
import type { ProfileTask } from './tasks.ts';
import { measureUtilisation } from './utilisation.ts';

/** The driver launches this just before the call that counts. */
const MARKER = 'spin_kernel';
const UNVERIFIED = "Unverified: Assay's use of rocprofv3 follows its documentation and has never been run.";

export async function captureWithRocprof(subject: Subject, task: ProfileTask): Promise<Capture> {
  const counting = task.counters.length > 0;
  const name = counting ? 'run_counter_collection.csv' : 'run_kernel_trace.csv';
  // Some releases put each pass over the counters in a folder of its own.
  const collect = [`rocprof/${name}`, `rocprof/pmc_1/${name}`, `rocprof/pass_1/${name}`];
  const argv = [
    'rocprofv3',
    ...(counting ? ['--pmc', ...task.counters] : ['--kernel-trace']),
    ...['--output-format', 'csv', '--output-directory', 'rocprof', '--output-file', 'run', '--'],
  ];
  const advice = 'rocprofv3 is not installed on the device. It comes with ROCm 6.2 and later, in rocprofiler-sdk';
  const executed = await runUnder({ argv, collect, advice }, subject, 'capture', {});
  answerOf(executed, z.null());
  const table = collect.map((path) => textOf(executed, path)).find(Boolean);
  if (!table) throw new InputError(`rocprofv3 wrote no ${name}: ${clip(executed.stderr, 2_000, 'end')}`);

  const all = parseRocprof(table);
  const launches = choose(all, task);
  if (task.level === 'survey') return { launches, notes: [UNVERIFIED] };
  const { utilisation, notes } = await measureUtilisation(subject, totalOf(all));
  return { launches, utilisation, notes: [UNVERIFIED, ...notes] };
}

/** A trace has a row for each launch. A collection of counters has one for each counter of each launch. */
export function parseRocprof(table: string): Launch[] {
  const rows: Record<string, string>[] = parse(table, { columns: true, skip_records_with_error: true });
  const byStart = new Map<string, Launch>();
  for (const row of rows.sort((a, b) => Number(a.Start_Timestamp) - Number(b.Start_Timestamp))) {
    const duration_us = (Number(row.End_Timestamp) - Number(row.Start_Timestamp)) / 1_000;
    if (!Number.isFinite(duration_us)) continue;
    const key = `${row.Dispatch_Id} ${row.Start_Timestamp}`;
    const launch = byStart.get(key) ?? { name: row.Kernel_Name ?? '', launches: 1, duration_us };
    if (row.Counter_Name) launch.metrics = { ...launch.metrics, [row.Counter_Name]: Number(row.Counter_Value) };
    byStart.set(key, launch);
  }
  const launches = [...byStart.values()];
  return launches.slice(launches.findLastIndex(({ name }) => name.includes(MARKER)) + 1);
}
