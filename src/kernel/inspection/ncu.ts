// NVIDIA's Nsight Compute.
import { parse } from 'csv-parse/sync';
import { z } from 'zod';
import { InputError } from '../../system/errors.ts';
import { clip } from './bounds.ts';
import { type Capture, functionNameOf, type Launch, nothingChosen } from './launches.ts';
import { classify, METRICS } from './ncu-findings.ts';
import { answerOf, runUnder, type Subject, type Tool, textOf } from './subject.ts';
import type { ProfileTask } from './tasks.ts';

const LOG = 'ncu.log';
const DURATION = 'gpu__time_duration.sum';
const OR_TORCH = 'The profiler "torch" gives times without it.';

/** Sections are asked for where possible: a metric that a chip lacks is an error by name, but not in a section. */
const LEVELS = {
  survey: { collect: [], metrics: [DURATION], mostLaunches: 1_000 },
  sol: {
    collect: ['--section=SpeedOfLight', '--section=LaunchStats', '--section=Occupancy'],
    metrics: [],
    mostLaunches: 200,
  },
  deep: { collect: ['--set=full'], metrics: [], mostLaunches: 16 },
};

export async function captureWithNcu(subject: Subject, task: ProfileTask): Promise<Capture> {
  if (task.level === 'deep' && task.kernelName === null && task.kernelRegex === null)
    throw new InputError("a deep profile needs a kernel's name or a regex; a survey lists the names");
  const executed = await runUnder(ncu(task), subject, 'capture', {});
  const log = `${textOf(executed, LOG)}\n${executed.stdout}\n${executed.stderr}`;
  if (log.includes('ERR_NVGPUCTRPERM')) {
    throw new InputError(
      `ncu may not read this GPU's counters (ERR_NVGPUCTRPERM). An administrator allows it with "options nvidia NVreg_RestrictProfilingToAdminUsers=0" in /etc/modprobe.d, and a reboot. ${OR_TORCH}`,
    );
  }
  const errors = log.match(/^==ERROR== (?!The application returned).*/gm)?.join('\n');
  if (errors) throw new InputError(`ncu failed. ${OR_TORCH}\n${clip(errors, 2_000)}`);
  answerOf(executed, z.null());

  const launches = parseNcu(textOf(executed, LOG), task);
  if (!launches.length) throw nothingChosen(log.split('Available Kernels:')[1] ?? '');
  const isCut = launches.length === countOf(task) && launches.length !== task.launchCount;
  const notes = isCut ? [`Only ${launches.length} launches were profiled. Skip them to see any others.`] : [];
  return { launches, notes };
}

const countOf = ({ launchCount, level }: ProfileTask): number =>
  Math.min(launchCount ?? Infinity, LEVELS[level].mostLaunches);

export function ncu(task: ProfileTask): Tool {
  const { collect, metrics } = LEVELS[task.level];
  const named = [...metrics, ...task.counters];
  const filter = task.kernelName ? functionNameOf(task.kernelName) : task.kernelRegex && `regex:${task.kernelRegex}`;
  return {
    argv: [
      'ncu',
      ...['--clock-control=none', '--profile-from-start=off', '--target-processes=all'],
      ...['--csv', '--page=raw', '--print-units=base', `--log-file=${LOG}`],
      ...collect,
      ...(named.length ? [`--metrics=${named.join(',')}`] : []),
      ...(filter ? [`--kernel-name=${filter}`] : []),
      ...[`--launch-skip=${task.launchSkip}`, `--launch-count=${countOf(task)}`],
    ],
    // Numbers are printed as the locale has them.
    environment: { LC_ALL: 'C.UTF-8' },
    collect: [LOG],
    advice: `ncu is not installed on the device. It comes with the CUDA Toolkit and with Nsight Compute; put it on the PATH. ${OR_TORCH}`,
  };
}

/** The raw page has a column for each metric, a row of units, and then a row for each launch. */
export function parseNcu(log: string, { level, counters }: Pick<ProfileTask, 'level' | 'counters'>): Launch[] {
  const table = (log.match(/^".*/gm) ?? []).join('\n');
  const rows: Record<string, string>[] = parse(table, { columns: true, skip_records_with_error: true });
  const shown = level === 'deep' ? Object.values(METRICS) : [];
  const isWanted = (name: string): boolean =>
    shown.includes(name) || counters.some((counter) => `${name}.`.startsWith(`${counter}.`));

  return rows.flatMap((row) => {
    const all = numbersOf(row);
    const nanoseconds = all[DURATION];
    if (nanoseconds === undefined) return [];
    const metrics = Object.entries(all).filter(([name]) => isWanted(name));
    return {
      name: row['Kernel Name'] ?? '',
      launches: 1,
      duration_us: nanoseconds / 1_000,
      ...(level !== 'survey' && speedOfLight(all)),
      ...(metrics.length > 0 && { metrics: Object.fromEntries(metrics) }),
    };
  });
}

function speedOfLight(all: Record<string, number>): Partial<Launch> {
  const [compute, memory] = [all[METRICS.compute], all[METRICS.memory]];
  return {
    compute_sol_pct: compute,
    mem_sol_pct: memory,
    dram_pct: all[METRICS.dram],
    occupancy_pct: all[METRICS.occupancy],
    ...(compute !== undefined && memory !== undefined && { bound: compute >= memory ? 'compute' : 'memory' }),
    findings: classify(all),
  };
}

function numbersOf(row: Record<string, string>): Record<string, number> {
  const numbers = Object.entries(row).map(
    ([name, text]) => [name, Number.parseFloat(text.replaceAll(',', ''))] as const,
  );
  return Object.fromEntries(numbers.filter(([, value]) => Number.isFinite(value)));
}
