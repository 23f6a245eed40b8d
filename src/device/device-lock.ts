import { type Lock, waitForLock } from '../system/lock.ts';

/** Shared by every user and workspace of the machine, so it ignores TMPDIR. */
const lockPath = (name: string): string => `/tmp/assay-device-${name}.lock`;

/** Whoever waits holds the turnstile, so a command with one job after another cannot keep the device for ever. */
export async function lockDevice(device: string, signal?: AbortSignal): Promise<Lock> {
  const options = { mode: 0o666, signal };
  const turnstile = await waitForLock(lockPath(`${device}-turnstile`), options);
  try {
    return await waitForLock(lockPath(device), options);
  } finally {
    turnstile.release();
  }
}
