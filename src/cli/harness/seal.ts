import { resolve } from 'node:path';
import { sealBundle } from '../../harness/sealing.ts';
import { ExitStatus } from '../../system/errors.ts';
import { counted, print, printJson, tell } from '../terminal.ts';
import type { WorldFlags } from './program.ts';
import { worldOptionsOf } from './world-options.ts';

export async function seal(flags: WorldFlags & { bundle: string }, signal: AbortSignal): Promise<number> {
  const problems = await sealBundle(resolve(flags.bundle), { ...worldOptionsOf(flags), warn: tell, signal }, (line) => {
    signal.throwIfAborted();
    tell(line);
  });
  if (flags.json) printJson({ sealed: !problems.length, problems });
  else
    print(
      problems.length
        ? [`Not sealed, for ${counted(problems.length, 'problem')}:`, ...problems].join('\n- ')
        : 'Sealed.',
    );
  return problems.length ? ExitStatus.badInput : ExitStatus.done;
}
