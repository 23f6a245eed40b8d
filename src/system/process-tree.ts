import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** Guarded processes inherit this variable, which finds them even after they leave their parent and session. */
export const MARK_VARIABLE = 'ASSAY_GUARD';

const GIVE_UP_MS = 5_000;

/** Kills every process whose mark starts with `mark`, and all their descendants, stopped or not. */
export async function killMarked(mark: string): Promise<void> {
  const deadline = performance.now() + GIVE_UP_MS;
  const victims = new Set<string>();
  for (let found = findMarked(mark, victims); found.length; found = findMarked(mark, victims)) {
    for (const { pid, identity } of found) {
      victims.add(identity);
      try {
        process.kill(pid, 'SIGKILL');
      } catch {
        // It ended by itself.
      }
    }
    if (performance.now() > deadline) return;
    await sleep(2);
  }
}

/** `identity` adds the start time to the id, so that a reused id is never taken for the same process. */
type Process = { pid: number; parent: number; identity: string };

// A dying process loses its environment first, so earlier victims are followed until they have gone.
function findMarked(mark: string, victims: Set<string>): Process[] {
  const living = readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? describe(Number(name)) : []));
  const isMarked = ({ pid }: Process): boolean => readProc(pid, 'environ').includes(`${MARK_VARIABLE}=${mark}`);
  const found = new Set(living.filter((entry) => victims.has(entry.identity) || isMarked(entry)));
  for (const { pid } of found) for (const entry of living) if (entry.parent === pid) found.add(entry);
  return [...found];
}

function describe(pid: number): Process[] {
  const stat = readProc(pid, 'stat');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const isGone = !stat || (fields[0] === 'Z' && fields[17] === '1');
  return isGone ? [] : [{ pid, parent: Number(fields[1]), identity: `${pid}@${fields[19]}` }];
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch {
    return ''; // It has gone, or belongs to another user.
  }
}
