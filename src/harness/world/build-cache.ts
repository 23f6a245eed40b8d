// Finished builds, by digest. Several commands may use the cache at once.
import { existsSync, mkdirSync, readdirSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Lock, tryToLock, waitForLock } from '../../system/lock.ts';
import { cachePath } from '../../system/paths.ts';

const KEPT_BUILDS = 8;

/** Written last and at each use. Its users share a lock on it. */
const FINISHED = 'finished';

/** The folder, which `build` fills unless that has been done, stays until it is released. */
export async function cachedBuild(
  key: string,
  build: (folder: string) => Promise<void>,
  signal?: AbortSignal,
): Promise<{ folder: string; release(): void }> {
  mkdirSync(cachePath('builds/locks'), { recursive: true, mode: 0o700 });
  const folder = join(realpathSync(cachePath('builds')), key);
  const turn = await waitForLock(turnOf(key), { signal });
  let use: Lock | null;
  try {
    if (!existsSync(join(folder, FINISHED))) {
      await remove(folder);
      await build(folder).catch((error: unknown) => remove(folder).then(() => Promise.reject(error)));
    }
    writeFileSync(join(folder, FINISHED), new Date().toISOString());
    use = tryToLock(join(folder, FINISHED), undefined, { shared: true });
  } finally {
    turn.release();
  }
  await removeOldBuilds();
  return {
    folder,
    release: () => {
      use?.release();
      use = null;
    },
  };
}

/** A lock file cannot safely be removed, so keys share a fixed number of them. */
function turnOf(key: string): string {
  return cachePath('builds/locks', key.slice(0, 2));
}

async function removeOldBuilds(): Promise<void> {
  const usedAt = (key: string): number =>
    statSync(cachePath('builds', key, FINISHED), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const keys = readdirSync(cachePath('builds')).filter((name) => name !== 'locks');
  for (const key of keys.sort((a, b) => usedAt(b) - usedAt(a)).slice(KEPT_BUILDS)) {
    const turn = tryToLock(turnOf(key));
    if (!turn) continue;
    try {
      if (!isInUse(key)) await remove(cachePath('builds', key));
    } finally {
      turn.release();
    }
  }
}

function isInUse(key: string): boolean {
  const path = cachePath('builds', key, FINISHED);
  if (!existsSync(path)) return false;
  const lock = tryToLock(path);
  lock?.release();
  return !lock;
}

/** What an interruption leaves must not look finished. */
async function remove(folder: string): Promise<void> {
  await rm(join(folder, FINISHED), { force: true });
  await rm(folder, { recursive: true, force: true });
}
