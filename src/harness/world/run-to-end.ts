import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_FILE_BYTES } from '../../system/files.ts';
import type { BoxProcess } from './box.ts';
import { Tail } from './tail.ts';

/** `ending` says how it ended, in words. `output` is the end of both its streams. */
export type Ended = { status: number | null; ending: string; stdout: string; output: string };

const DRAIN_LIMIT_MS = 200;

export async function runToEnd(
  child: BoxProcess,
  input: string,
  limitMs: number,
  signal?: AbortSignal,
): Promise<Ended> {
  const stdout = new Tail(MAX_FILE_BYTES).follow(child.stdout);
  const output = new Tail(1_500).follow(child.stdout, child.stderr);
  let isLate = false;
  const timer = setTimeout(() => {
    isLate = true;
    child.kill();
  }, limitMs);
  signal?.addEventListener('abort', child.kill);
  child.stdin.end(input);
  const status = await child.exited;
  clearTimeout(timer);
  signal?.removeEventListener('abort', child.kill);
  await child.kill();
  await drained(child.stdout, child.stderr);
  const ending = isLate ? `did not end within ${limitMs / 1_000} s` : endingOf(status);
  return { status, ending, stdout: stdout.text, output: output.text.trim() };
}

export function endingOf(status: number | null): string {
  return status === null ? 'was killed' : `ended with status ${status}`;
}

/** Waits for a dead program's last words. Something that it left behind may hold its streams open. */
export async function drained(...streams: Readable[]): Promise<void> {
  const ends = streams.map((stream) => finished(stream, { writable: false }));
  await Promise.race([Promise.allSettled(ends), sleep(DRAIN_LIMIT_MS, null, { ref: false })]);
}
