import type { AgentOutcome } from './outcome.ts';

export type Invocation = {
  prompt: string;
  folder: string;
  model: string | null;
  /** An earlier conversation to go on with. */
  conversation: string | null;
  /** Added to the Agent's environment. */
  environment: Record<string, string>;
};

export type AgentEvent =
  | { type: 'started'; conversation: string | null }
  /** The total for this invocation so far. */
  | { type: 'tokens'; total: number }
  /** The latest one stands. `refused` stops the Agent at once. */
  | { type: 'outcome'; outcome: AgentOutcome };

/** How to start one coding agent and read its output. The prompt goes to its stdin. */
export type Adapter = {
  /** Throws InputError, saying how to install it, if the agent is missing. */
  locate(): Promise<string>;
  arguments(invocation: Invocation): string[];
  environment(): Record<string, string>;
  /** Makes a reader for the JSON lines of one invocation. */
  reader(invocation: Invocation): (line: unknown) => AgentEvent[];
};
