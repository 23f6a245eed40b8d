import { InputError } from '../../system/errors.ts';
import { findMachineCode, type MachineCode, notesOn, summarise } from './machine-code.ts';
import { sanitize } from './sanitize.ts';
import type { Subject } from './subject.ts';
import type { Check, CheckTask } from './tasks.ts';

const NOTHING: MachineCode = { pieces: [], count: 0, interpreted: false };

/** Loads, compiles and calls a kernel once. Its output is not compared with anything. */
export async function check(subject: Subject, task: CheckTask): Promise<Check> {
  if (task.sanitize && task.arch) throw new InputError('a sanitizer needs the kernel to run, so leave the arch out');
  const arch = task.arch ?? subject.facts.arch;
  const describe = (code: MachineCode): Check => ({
    ok: true,
    shape_id: subject.shape,
    arch,
    ran: !task.arch,
    kernels: code.pieces.map(summarise),
    kernels_omitted: code.count - code.pieces.length,
    notes: notesOn(code, arch),
  });

  if (!task.sanitize) {
    const code = await findMachineCode(subject, task.arch, null);
    if (task.arch && !code.count)
      throw new InputError(`there is nothing to compile for ${arch}: the kernel launched no Triton or assay_cuda code`);
    return describe(code);
  }
  const { code, ...sanitizer } = await sanitize(subject, task.sanitize);
  const [first] = sanitizer.errors;
  if (!first) return { ...describe(code ?? NOTHING), sanitizer };
  const message = `${sanitizer.tool} found: ${first.kind}${first.where ? ` at ${first.where}` : ''}`;
  return { ...describe(code ?? NOTHING), ok: false, message, sanitizer };
}
