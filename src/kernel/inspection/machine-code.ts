// The machine code that one call of a kernel runs, as the driver found it.
import { z } from 'zod';
import { clipName } from './bounds.ts';
import { answerOf, ask, runUnder, type Subject, vendorOf } from './subject.ts';
import { type Compiled, type Disassembly, MAX_KERNELS } from './tasks.ts';

const Piece = z.object({
  name: z.string(),
  language: z.enum(['native', 'inductor', 'triton', 'cuda']),
  symbol: z.string().optional(),
  /** What cuobjdump printed, or the metadata at the end of AMD's assembly. */
  resources: z.string().default(''),
  dynamic_shared_bytes: z.int().default(0),
  text: z.string().optional(),
  truncated: z.boolean().default(false),
  /** In place of a listing: the program that was not found, or what it said. */
  missing: z.enum(['objdump', 'nvdisasm']).optional(),
  refusal: z.string().optional(),
});
export type Piece = z.infer<typeof Piece>;

export const MachineCode = z.object({
  pieces: z.array(Piece).max(MAX_KERNELS),
  count: z.int(),
  interpreted: z.boolean(),
});
export type MachineCode = z.infer<typeof MachineCode>;

/** With an `arch` it takes a new process, because Triton chooses between compiler and interpreter at import. */
export async function findMachineCode(
  subject: Subject,
  arch: string | null,
  listing: Disassembly['format'] | null,
): Promise<MachineCode> {
  if (!arch) return ask(subject, 'machine_code', { listing }, MachineCode);
  const compiler = { argv: [], environment: { TRITON_INTERPRET: '0' } };
  return answerOf(await runUnder(compiler, subject, 'compile_for', { arch, listing }), MachineCode);
}

export function summarise({ name, language, symbol, resources, dynamic_shared_bytes }: Piece): Compiled {
  const own = resources.slice(Math.max(0, resources.indexOf(`Function ${symbol}:`)));
  const [registers, shared, stack] = [
    /(?:\bREG|\.vgpr_count): *(\d{1,9})/,
    /(?:\bSHARED|\.group_segment_fixed_size): *(\d{1,9})/,
    /(?:\bSTACK|\.private_segment_fixed_size): *(\d{1,9})/,
  ].map((pattern) => Number(pattern.exec(own)?.[1])) as [number, number, number];
  const uses = { registers, shared_bytes: shared + dynamic_shared_bytes, stack_bytes: stack };
  return { name: clipName(name), language, ...(!Number.isNaN(registers + shared + stack) && uses) };
}

export function notesOn({ interpreted }: MachineCode, arch: string): string[] {
  return [
    ...(interpreted
      ? ["Triton's interpreter ran the Triton kernels. To compile them, give an arch such as sm_90."]
      : []),
    ...(vendorOf(arch) === 'amd' ? ["Unverified: Assay has never been run on one of AMD's GPUs."] : []),
  ];
}
