// What the referee's planner needs from hardware. It asks for measurements and draws every conclusion itself.
import { z } from 'zod';

export type DeviceFacts = { kind: 'cpu'; name: string; threads: number; python: string; torch: string };

export type BenchSetup = {
  files: Record<string, string>;
  shapes: string[];
  /** Each kernel gets its own process. Its index here is its side. */
  kernels: Uint8Array[];
  modelSeed: number;
  /** The limit on each step of the problem's own code. */
  seconds: number;
};

export type Visit = {
  shape: string;
  /** Each draw is a batch of inputs, given by their seeds. */
  draws: number[][];
  /** Each span is one side making one call for each input of one draw. */
  spans: { side: number; draw: number }[];
  /** Just before each span its side runs this batch `passes` times, untimed and unchecked. */
  warm_up: { seeds: number[]; passes: number };
  atol: number;
  rtol: number;
  seconds: number;
};

const Metric = z.number().nullish();

export const Difference = z.union([
  z.object({ name: z.string(), unlike: z.string() }),
  z.object({
    name: z.string(),
    elements: z.int(),
    mismatches: z.int(),
    first: z.object({ index: z.array(z.int()), actual: z.string(), expected: z.string() }).optional(),
    maxAbs: Metric,
    maxRel: Metric,
    relativeL2: Metric,
  }),
]);
export type Difference = z.infer<typeof Difference>;

/** Null for a side that had already failed. */
export const SpanResult = z.union([
  z.object({ wallNs: z.number(), cpuNs: z.number(), differences: z.array(Difference) }),
  z.object({ fault: z.string(), printed: z.string() }),
  z.null(),
]);
export type SpanResult = z.infer<typeof SpanResult>;

export type Bench = {
  facts: DeviceFacts;
  /** What a span costs with no call in it, measured before any kernel was loaded. */
  overheadNs: number;
  /** Throws InputError if the problem's own code fails. */
  visit(visit: Visit): Promise<SpanResult[]>;
  /** Ends a side's process and returns the last of what it printed. */
  dismiss(side: number): Promise<string>;
};

export type Device = {
  /** Has the device to itself, among all commands on the machine, while `use` runs. */
  withBench<T>(setup: BenchSetup, signal: AbortSignal, use: (bench: Bench) => Promise<T>): Promise<T>;
  close(): Promise<void>;
};
