import { InputError } from '../../system/errors.ts';
import { clip } from './bounds.ts';
import { MachineCode } from './machine-code.ts';
import { parseAddressSanitizer, parseComputeSanitizer, type SanitizerReport } from './sanitizer-reports.ts';
import { answerOf, runUnder, type Subject, type Tool, textOf, vendorOf } from './subject.ts';
import type { CheckTask } from './tasks.ts';

type Kind = NonNullable<CheckTask['sanitize']>;
/** `code` is null when errors were found, because the process seldom survives them. */
type Sanitized = SanitizerReport & { tool: string; code: MachineCode | null };

const LOG = 'sanitizer.log';

const NATIVE_FLAGS = ['-g', '-fsanitize=address,undefined', '-fno-sanitize-recover=all', '-fno-omit-frame-pointer'];

/** Loaded first, it also guards the memory of tensors. It looks for C++'s runtime before PyTorch has loaded it. */
const PRELOAD = `
runtime=$(\${CC:-cc} -print-file-name=libasan.so) && [ -f "$runtime" ] || exit 127
LD_PRELOAD="$runtime libstdc++.so.6" exec "$@"`;

const ADDRESS_SANITIZER: Tool = {
  argv: ['sh', '-c', PRELOAD, 'sh'],
  environment: { ASAN_OPTIONS: 'detect_leaks=0:alloc_dealloc_mismatch=0:redzone=256:print_legend=0' },
  advice: "AddressSanitizer's library, libasan.so, is not on the device. It comes with GCC: sudo apt-get install gcc",
};

export async function sanitize(subject: Subject, kind: Kind): Promise<Sanitized> {
  const vendor = vendorOf(subject.facts.arch);
  if (vendor === 'nvidia') return onNvidia(subject, kind);
  if (vendor === 'amd') throw new InputError("Assay has no sanitizer for AMD's GPUs");
  if (kind !== 'memcheck') throw new InputError(`${kind} needs an NVIDIA GPU; on a CPU there is memcheck`);
  return onCpu(subject);
}

async function onCpu(subject: Subject): Promise<Sanitized> {
  const tool = 'AddressSanitizer and UBSan';
  const executed = await runUnder(ADDRESS_SANITIZER, subject, 'sanitize', { native_flags: NATIVE_FLAGS });
  const report = parseAddressSanitizer(executed.stderr);
  if (report.error_count) return { tool, ...report, code: null };
  const code = answerOf(executed, MachineCode);
  if (!code.pieces.some(({ language }) => language === 'native'))
    throw new InputError('there is nothing to sanitize: on a CPU that takes code from assay_native, and none ran');
  return { tool, ...report, code };
}

export function computeSanitizer(kind: Kind): Tool {
  return {
    argv: [
      'compute-sanitizer',
      ...['--tool', kind, '--log-file', LOG, '--target-processes', 'all', '--show-backtrace', 'device'],
      // PyTorch probes the driver with calls that it expects to fail. Without padding, the next tensor may be adjacent.
      ...(kind === 'memcheck' ? ['--report-api-errors', 'no', '--padding', '256'] : []),
    ],
    // Otherwise tensors are slices of one large allocation, and an overrun stays inside it.
    environment: { PYTORCH_NO_CUDA_MEMORY_CACHING: '1' },
    collect: [LOG],
    advice: 'compute-sanitizer is not installed on the device. It comes with the CUDA Toolkit; put it on the PATH',
  };
}

async function onNvidia(subject: Subject, kind: Kind): Promise<Sanitized> {
  const tool = `compute-sanitizer ${kind}`;
  const executed = await runUnder(computeSanitizer(kind), subject, 'sanitize', { native_flags: [] });
  const log = textOf(executed, LOG);
  const { trouble, isComplete, ...report } = parseComputeSanitizer(log);
  if (report.errors.length) return { tool, ...report, code: null };
  if (trouble) throw new InputError(`compute-sanitizer could not check the kernel on this device: ${trouble}`);
  // CUDA is started before the kernel is loaded, so the kernel is not to blame for this.
  if (log.includes('before first instrumented API call'))
    throw new InputError(`compute-sanitizer could not start CUDA: ${clip(log + executed.stderr, 2_000, 'end')}`);
  const code = answerOf(executed, MachineCode);
  if (!isComplete || report.error_count)
    throw new InputError(`compute-sanitizer gave no verdict: ${clip(log || executed.stderr, 2_000, 'end')}`);
  return { tool, ...report, code };
}
