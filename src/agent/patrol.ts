import { readlinkSync } from 'node:fs';
import { argumentsOf, type Process, type ProcessTree } from '../system/process-tree.ts';
import { objectionToProcess, type Site } from './watchdog/watchdog.ts';

/** Shows the watchdog what an Agent is running: the backstop for whatever the hook could not tell from a command. */
export class Patrol {
  #cleared = new Set<string>();

  constructor(
    private readonly tree: ProcessTree,
    private readonly site: Omit<Site, 'cwd'>,
  ) {}

  findViolation(): string | null {
    const cleared = new Set<string>();
    for (const each of this.tree.list()) {
      const argv = argumentsOf(each);
      const key = [each.identity, ...argv].join('\0');
      const objection = !this.#cleared.has(key) && objectionToProcess(argv, { ...this.site, cwd: folderOf(each) });
      if (objection) return objection;
      cleared.add(key);
    }
    this.#cleared = cleared;
    return null;
  }
}

function folderOf({ pid }: Process): string | null {
  try {
    return readlinkSync(`/proc/${pid}/cwd`);
  } catch {
    return null;
  }
}
