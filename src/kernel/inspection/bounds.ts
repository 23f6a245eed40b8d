// A result stays under 256 KiB of JSON, whatever a kernel or a tool printed.
import { MAX_KERNELS } from './tasks.ts';

/** For a result's lists. The rest is left for its message and notes. */
export const BUDGET_BYTES = 224 * 1024;

export const sizeOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** The start of `text`, or its end, in at most `bytes` of JSON. An ellipsis marks the cut. */
export function clip(text: string, bytes: number, keep: 'start' | 'end' = 'start'): string {
  let clipped = text;
  for (let length = text.length; length > 0 && sizeOf(clipped) > bytes; ) {
    length = Math.min(length - 1, Math.floor((length * bytes) / sizeOf(clipped)));
    clipped = keep === 'start' ? `${text.slice(0, length)}…` : `…${text.slice(text.length - length)}`;
  }
  return clipped;
}

export const clipName = (name: string): string => clip(name, 300);

/** As many of the first kernels as fit. */
export function firstKernels<T>(kernels: T[], most = MAX_KERNELS): T[] {
  const kept = kernels.slice(0, most);
  while (sizeOf(kept) > BUDGET_BYTES) kept.pop();
  return kept;
}
