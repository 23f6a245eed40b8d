import { closeSync, fchmodSync, openSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { tryLock } from 'fs-native-extensions';
import { codeOf } from './errors.ts';

const POLL_MS = 5;

/** Held by the operating system, so it ends with the last process that has `fd` open, however that dies. */
export type Lock = { fd: number; release(): void };

export function tryToLock(path: string, mode = 0o600, options = { shared: false }): Lock | null {
  const fd = openLockFile(path, mode);
  if (tryLock(fd, 0, 0, options)) return { fd, release: () => closeSync(fd) };
  closeSync(fd);
  return null;
}

export async function waitForLock(path: string, options: { mode?: number; signal?: AbortSignal } = {}): Promise<Lock> {
  for (;;) {
    const lock = tryToLock(path, options.mode);
    if (lock) return lock;
    await sleep(POLL_MS, undefined, { signal: options.signal });
  }
}

// Linux refuses O_CREAT on another user's file in /tmp, so an existing file is opened without it.
function openLockFile(path: string, mode: number): number {
  try {
    const fd = openSync(path, 'wx', mode);
    fchmodSync(fd, mode);
    return fd;
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
    return openSync(path, 'r+');
  }
}
