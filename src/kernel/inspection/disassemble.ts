import { InputError } from '../../system/errors.ts';
import { BUDGET_BYTES, clip, sizeOf } from './bounds.ts';
import { tidy } from './listings.ts';
import { findMachineCode, notesOn, type Piece, summarise } from './machine-code.ts';
import { type Subject, vendorOf } from './subject.ts';
import type { DisassembleTask, Disassembly } from './tasks.ts';

/** The first is the default. */
const FORMATS = { cpu: ['asm'], nvidia: ['sass', 'ptx'], amd: ['isa'] } as const;
const EXAMPLE_ARCH = { sass: 'an arch such as sm_90', ptx: 'an arch such as sm_90', isa: 'an arch such as gfx942' };

const ADVICE = {
  objdump: 'objdump is not installed on the device: sudo apt-get install binutils',
  nvdisasm:
    'nvdisasm is not installed on the device. It comes with Triton and with the CUDA Toolkit; ptx needs neither',
};

export async function disassemble(subject: Subject, task: DisassembleTask): Promise<Disassembly> {
  const arch = task.arch ?? subject.facts.arch;
  const formats = FORMATS[vendorOf(arch)];
  const format = task.format === 'auto' ? formats[0] : task.format;
  if (!formats.some((known) => known === format)) {
    const needed = format === 'asm' ? 'a CPU and no arch' : EXAMPLE_ARCH[format];
    throw new InputError(`the format ${format} needs ${needed}; ${arch} has ${formats.join(' and ')}`);
  }

  const code = await findMachineCode(subject, task.arch, format);
  const pieces = code.pieces.filter((piece) => isForCpu(piece) === (format === 'asm'));
  if (!pieces.length) {
    const kinds = format === 'asm' ? 'assay_native or torch.compile' : 'Triton or assay_cuda';
    const why = `there is nothing to disassemble: the kernel ran no code from ${kinds}.`;
    throw new InputError([why, ...notesOn(code, arch)].join(' '));
  }

  const summaries = pieces.map((piece) => ({ ...summarise(piece), text: '', truncated: false }));
  const listings = pieces.map((piece) => tidy(format, { ...piece, text: listingOf(piece) }));
  const share = fairShare(listings.map(sizeOf), BUDGET_BYTES - sizeOf(summaries));
  const kernels = summaries.map((summary, at) => {
    const text = clip(listings[at] as string, share);
    return { ...summary, text, truncated: text !== listings[at] || (pieces[at] as Piece).truncated };
  });
  const kernels_omitted = code.count - code.pieces.length;
  return { ok: true, shape_id: subject.shape, format, arch, kernels, kernels_omitted, notes: notesOn(code, arch) };
}

const isForCpu = ({ language }: Piece): boolean => language === 'native' || language === 'inductor';

function listingOf({ text, missing, refusal = '' }: Piece): string {
  if (text !== undefined) return text;
  throw new InputError(missing ? ADVICE[missing] : `the disassembler refused the code: ${clip(refusal, 2_000)}`);
}

/** The most that one listing may take, once the short ones are whole. */
function fairShare(sizes: number[], budget: number): number {
  let left = budget;
  for (const [at, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (sizes.length - at));
    if (size > share) return share;
    left -= size;
  }
  return budget;
}
