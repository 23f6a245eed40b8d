import { clip, clipName } from './bounds.ts';
import type { SanitizerError } from './tasks.ts';

/** `errors` has one entry for each kind at each place. `error_count` counts every thread that made one. */
export type SanitizerReport = { error_count: number; errors: SanitizerError[] };

const MOST_ERRORS = 16;
const REPORT_BYTES = 3_000;

const ABOUT_THE_RUN =
  /^(COMPUTE-SANITIZER|\w+ SUMMARY|(Error: )?(Target application|process didn't terminate|No attachable)|Tracking kernels|Default timeout)/;
const ABOUT_THE_TOOL =
  /Device not supported|Internal Sanitizer Error|Failed to initialize|Detected overflow of tracked/;

/** An entry is a heading and the indented lines under it. `trouble` is a failure of the tool itself. */
export function parseComputeSanitizer(log: string): SanitizerReport & { isComplete: boolean; trouble: string | null } {
  const entries = [...log.matchAll(/^={9} (.*\S)/gm)]
    .map((match) => match[1])
    .join('\n')
    .split(/\n(?=\S)/)
    .filter((entry) => entry && !ABOUT_THE_RUN.test(entry));
  const trouble = entries.find((entry) => ABOUT_THE_TOOL.test(entry));
  // An entry that names no place in the device's code is a remark, such as one on a variable that the tool cleared.
  const found = entries.filter((entry) => !ABOUT_THE_TOOL.test(entry) && /\b(at|[Tt]hread) \S/.test(entry));
  const errors = grouped(
    found.map((report) => ({
      kind: /^(?:(?:error|warning|warn): )?(.*?)(?: at |$)/im.exec(report)?.[1] ?? '',
      where: /\bat (?!__shared__ )(.+)/.exec(report)?.[1] ?? null,
      report,
    })),
  );
  const summary = /^={9} (?:ERROR|RACECHECK) SUMMARY: (\d+) /m.exec(log);
  return {
    error_count: Math.max(Number(summary?.[1] ?? 0), found.length),
    errors,
    isComplete: summary !== null,
    trouble: trouble ? clipName(trouble) : null,
  };
}

/** Both tools stop at the first error. Source that was compiled from a string is called <stdin>. */
export function parseAddressSanitizer(stderr: string): SanitizerReport {
  const address = /ERROR: AddressSanitizer: (\S+)/.exec(stderr);
  const undefinedBehaviour = /^(\S+): runtime error: (.*)/m.exec(stderr);
  const found = [];
  if (address) {
    const whole = stderr.slice(address.index).split('\nShadow bytes')[0] as string;
    // The frames of Python and PyTorch say nothing of the kernel.
    const report = whole.replace(/^ +#\d+ (?!.*<stdin>).*\n/gm, '').trim();
    const access = /^(READ|WRITE) of size \d+/m.exec(report)?.[0];
    const where = /#\d+ \S+ in (.*) \S*(<stdin>:\d+)/.exec(report)?.slice(1).join(' ') ?? null;
    found.push({ kind: access ? `${address[1]}, ${access}` : (address[1] as string), where, report });
  } else if (undefinedBehaviour) {
    const [report, where, kind] = undefinedBehaviour as unknown as [string, string, string];
    found.push({ kind, where, report });
  }
  return { error_count: found.length, errors: grouped(found) };
}

function grouped(found: Omit<SanitizerError, 'count'>[]): SanitizerError[] {
  const errors = new Map<string, SanitizerError>();
  for (const { kind, where, report } of found) {
    const first = {
      kind: clipName(kind),
      where: where && clipName(where),
      count: 0,
      report: clip(report, REPORT_BYTES),
    };
    const error = errors.get(`${kind} ${where}`) ?? first;
    errors.set(`${kind} ${where}`, { ...error, count: error.count + 1 });
  }
  return [...errors.values()].slice(0, MOST_ERRORS);
}
