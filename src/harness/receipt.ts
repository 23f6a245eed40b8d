// The results of a run, as they are stored and printed.
import type { Change, ToolCall, Turn } from './evidence.ts';
import type { Failure } from './fault.ts';

export type Status = 'passed' | 'failed' | 'unverified';

/** `held` is null if it could not be told. */
export type Verdict = { name: string; held: boolean | null; reason: string; judged: boolean };

export type Trial = {
  status: Status;
  /** What answered the agent. Only live trials are independent of each other. */
  model: 'live' | 'replay' | 'script';
  sub_goals: Verdict[];
  failure: Failure | null;
  transcript: Turn[];
  calls: ToolCall[];
  changes: Change[];
  duration_ms: number;
};

/** All of a receipt that a run keeps in memory. `sub_goals` and `failure` are those of its worst trial. */
export type Summary = Pick<Trial, 'status' | 'model' | 'sub_goals' | 'failure' | 'duration_ms'> & {
  scenario: string;
  must_pass: boolean;
  /** Counts of its trials. */
  passed: number;
  failed: number;
  unverified: number;
};

/** One for each scenario. It has failed if any trial did, and passed only if all did. */
export type Receipt = Summary & { format: 1; trials: Trial[] };
