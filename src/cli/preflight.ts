import { buildShim, projectProc } from '../agent/sandbox/projected-proc.ts';
import { ExitStatus } from '../system/errors.ts';
import { makeScratchFolder } from '../system/guardian.ts';
import { requireLinux } from '../system/setup/system-tools.ts';
import { printJson } from './terminal.ts';

export async function preflight(): Promise<number> {
  requireLinux();
  const proc = await projectProc(await buildShim(), process.execPath, makeScratchFolder());
  await proc.close();
  printJson({ check: 'projected_proc_compile', status: 'ready' });
  return ExitStatus.done;
}
