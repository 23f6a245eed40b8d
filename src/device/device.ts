// What the referee needs from hardware.
import { z } from 'zod';
import type { Bench, BenchSetup } from './bench.ts';

export const DeviceFacts = z.object({
  /** `cuda` is PyTorch's name for AMD's GPUs too. */
  kind: z.enum(['cpu', 'cuda']),
  name: z.string(),
  /** Such as `x86_64`, `sm_90` or `gfx942`. */
  arch: z.string(),
  /** The most ranks that a problem may have. */
  count: z.int(),
  threads: z.int(),
  memoryBytes: z.number(),
  confined: z.boolean(),
  /** Of Python, PyTorch, the compiler and whichever kernel languages are installed. */
  versions: z.record(z.string(), z.string()),
});
export type DeviceFacts = z.infer<typeof DeviceFacts>;

/** The best that the device was seen to do. `bandwidth` goes from small working sets to large. */
export const Peak = z.object({
  bandwidth: z.array(z.object({ bytes: z.number(), bytesPerSecond: z.number() })),
  flopsPerSecond: z.record(z.string(), z.number()),
});
export type Peak = z.infer<typeof Peak>;

/** The part of a problem that the driver reads. */
export type PosedProblem = {
  format: 'atrex' | 'sol' | 'kernelbench';
  /** Text, by name. `reference.py` is always one, and is a valid kernel. */
  files: Record<string, string>;
  /** An Agent's own versions of some files. They are run confined, like a kernel. */
  foreignFiles?: Record<string, string>;
  /** Data too large to be text, by the name that the problem gives it. */
  attachments: Record<string, { path: string; digest: string }>;
  /** How many processes make each call together. */
  ranks: number;
};

export type Command = {
  argv: string[];
  /** Written to the folder in which it runs. */
  files: Record<string, string | Uint8Array>;
  environment: Record<string, string>;
  seconds: number;
  /** Files to bring back. One that is missing is left out. */
  collect: string[];
};

/** `exitCode` is null if it was killed. Only the end of a long output is kept. */
export type Executed = {
  exitCode: number | null;
  timedOut: boolean;
  stdout: string;
  stderr: string;
  truncated: boolean;
  files: Record<string, Uint8Array>;
};

export type Device = {
  facts(): Promise<DeviceFacts>;
  /** Measured once for each machine. Not to be called while a bench is open. */
  peak(signal: AbortSignal): Promise<Peak>;
  /** Runs a program on the device, alone and confined like a kernel. Its `python3` can import the driver and helpers. */
  execute(command: Command, signal: AbortSignal): Promise<Executed>;
  /** Has the device to itself, among all commands on the machine, while `use` runs. */
  withBench<T>(setup: BenchSetup, signal: AbortSignal, use: (bench: Bench) => Promise<T>): Promise<T>;
  close(): Promise<void>;
};
