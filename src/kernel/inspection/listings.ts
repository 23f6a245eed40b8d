// Cuts a listing down to the kernel's own instructions.
import type { Piece } from './machine-code.ts';
import type { Disassembly } from './tasks.ts';

type Listed = Pick<Piece, 'language' | 'symbol'> & { text: string };

const START_UP_CODE = /^(deregister_tm_clones|register_tm_clones|__do_global_dtors_aux|frame_dummy|call_weak_fn)$/;
/** Beside these, torch.compile's library holds only its binding to Python and its error paths. */
const INDUCTOR_CODE = /^kernel(\._omp_fn\.\d+|\.omp_outlined.*)?$/;
const DEBUG_LINE = /^(\.(loc|file|cfi_\w+)\s|(\$L__|\.L)(tmp|func_begin|func_end)\d+:|\/\/ (begin|end) inline asm)/;

export function tidy(format: Disassembly['format'], listed: Listed): string {
  const lines = { asm: ownFunctions, sass: ownSection, ptx: beforeDebugData, isa: beforeDebugData }[format](listed);
  return lines
    .split('\n')
    .map((line) => line.trim().replace(/\s+/g, ' '))
    .filter((line) => line && !DEBUG_LINE.test(line))
    .join('\n');
}

function ownFunctions({ language, text }: Listed): string {
  const isOwn = (name: string): boolean =>
    language === 'inductor' ? INDUCTOR_CODE.test(name) : !START_UP_CODE.test(name);
  return text
    .split('\n\n')
    .filter((block) => {
      const name = /^[0-9a-f]+ <(.*)>:\n/.exec(block)?.[1];
      return name !== undefined && isOwn(name);
    })
    .join('\n');
}

/** A source may hold many kernels, and nvdisasm lists them all. */
function ownSection({ symbol, text }: Listed): string {
  const section = text.split(/^\/\/-+ /m).find((part) => part.startsWith(`.text.${symbol} `));
  return section?.slice(section.indexOf(`\n${symbol}:`) + 1) ?? text;
}

function beforeDebugData({ text }: Listed): string {
  return text.split(/^[ \t]*\.section\s+\.debug_/m, 1)[0] as string;
}
