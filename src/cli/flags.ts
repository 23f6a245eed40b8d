import { type Command, InvalidArgumentError, Option } from 'commander';
import type { DeviceFacts } from '../device/device.ts';
import { probeDeviceKind } from '../device/environment.ts';
import { DEFAULT_POLICY, type Policy } from '../kernel/policy.ts';

export function integer(min: number, max = Number.MAX_SAFE_INTEGER): (text: string) => number {
  const range = max === Number.MAX_SAFE_INTEGER ? `${min} or more` : `from ${min} to ${max}`;
  return numeric((value) => Number.isInteger(value) && value >= min && value <= max, `a whole number, ${range}`);
}

export function numeric(isValid: (value: number) => boolean, wanted: string): (text: string) => number {
  return (text) => {
    const value = text.trim() ? Number(text) : NaN;
    if (!Number.isFinite(value) || !isValid(value)) throw new InvalidArgumentError(`It must be ${wanted}.`);
    return value;
  };
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** For values that become part of a folder's name. */
export function label(text: string): string {
  if (/^[\w.+-]{1,40}$/.test(text)) return text;
  throw new InvalidArgumentError('It must be up to 40 letters, digits, ".", "+", "_" or "-".');
}

export type RefereeFlags = {
  opDir: string;
  shapeId?: string[];
  device: DeviceFacts['kind'];
  threads: number;
  python?: string;
  atol?: number;
  rtol?: number;
  variedInputs: boolean;
  minImprovementPct: number;
  verifyRepeats: number;
  verifyRunTimeout: number;
  json?: boolean;
};

export function withRefereeFlags(command: Command): Command {
  const tolerance = numeric((value) => value >= 0, 'a number, 0 or more');
  const percentage = numeric((value) => value >= 0 && value < 100, 'a number from 0 to below 100');
  const seconds = numeric((value) => value > 0 && value <= 1e6, 'a number above 0, up to 1000000');
  return command
    .option('--shape-id <id>', 'use only this shape (repeatable)', repeated)
    .addOption(new Option('--device <device>', 'where kernels run').choices(['cpu', 'cuda']).default(probeDeviceKind()))
    .option('--threads <n>', 'cores for each kernel, the reference included', integer(1), 1)
    .option('--atol <x>', "absolute tolerance (default: the problem's)", tolerance)
    .option('--rtol <x>', "relative tolerance (default: the problem's)", tolerance)
    .option('--no-varied-inputs', "check kernels on the problem's own kind of values only")
    .option(
      '--min-improvement-pct <x>',
      'margin by which a kernel must be faster',
      percentage,
      DEFAULT_POLICY.minImprovementPct,
    )
    .option('--verify-repeats <n>', 'least number of rounds in a comparison', integer(1, 200), DEFAULT_POLICY.minRounds)
    .option(
      '--verify-run-timeout <seconds>',
      'limit on loading a kernel and on each call',
      seconds,
      DEFAULT_POLICY.timeoutSeconds,
    )
    .option('--python <path>', 'a Python that has PyTorch')
    .option('--json', 'print results as JSON, one object a line');
}

export function policyOf({ atol, rtol, minImprovementPct, ...flags }: RefereeFlags): Policy {
  const { variedInputs: varyInputs, verifyRepeats: minRounds, verifyRunTimeout: timeoutSeconds } = flags;
  return { atol: atol ?? null, rtol: rtol ?? null, varyInputs, minImprovementPct, minRounds, timeoutSeconds };
}

export type ClientFlags = { workspace: string; json?: boolean };

export function withClientFlags(command: Command): Command {
  return command
    .option('--workspace <folder>', "a campaign's folder, or the folder that holds it", '.')
    .option('--json', 'print JSON, one object a line');
}
