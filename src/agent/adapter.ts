// What Assay needs to know about one coding agent. Everything that agents have in common is elsewhere.
import type { Files } from '../system/folder.ts';
import type { Ability } from './grant.ts';
import type { AgentOutcome } from './outcome.ts';

export const EFFORTS = ['low', 'medium', 'high', 'xhigh', 'max'] as const;

/** Timers run on while an Agent is stopped, so every limit on a call has to outlast the longest stop. */
export const A_WEEK_S = 7 * 24 * 3_600;

/** Where an Agent works. Paths are the same inside the sandbox and outside. */
export type Place = {
  /** Its working folder. */
  folder: string;
  /** A folder of Assay's for the adapter's files, kept from one Session of a conversation to the next. */
  home: string;
  /** In the sandbox, `home` is also $HOME, and the operator's own cannot be seen. */
  isConfined: boolean;
};

export type Setting = Place & {
  model: string | null;
  effort: (typeof EFFORTS)[number] | null;
  /** An earlier conversation to go on with. */
  conversation: string | null;
  /** Folders that each have a SKILL.md. */
  skills: string[];
  abilities: Ability[];
  /** To be run before every tool call. It speaks Claude Code's PreToolUse protocol, and needs `variables`. */
  gate: { command: string[]; variables: string[] };
  /** An MCP server on stdio, which needs `variables` from the Agent's environment. A call may take a week. */
  mcp: { name: string; command: string[]; variables: string[] } | null;
};

/** `input` leaves out what was read from the cache or written to it. `cacheWrite` includes `cacheWriteHour`. */
export type Tokens = { input: number; output: number; cacheRead: number; cacheWrite: number; cacheWriteHour?: number };

/** One step of a conversation. `agent` names a subagent, and is null for the Agent itself. */
export type Entry = { agent: string | null } & (
  | { type: 'message'; role: 'user' | 'assistant'; text: string }
  | { type: 'thinking'; text: string }
  | { type: 'tool_call'; id: string; tool: string; input: unknown }
  | { type: 'tool_result'; id: string; text: string; is_error: boolean }
);

export type AgentEvent =
  | { type: 'started'; conversation: string | null }
  /** The model that is about to be called, if the agent says. */
  | { type: 'model'; model: string }
  /** One response of this invocation, subagents' included. A later event for the same response replaces it. */
  | { type: 'billed'; response: string; model: string; tokens: Tokens }
  /** Each step once, in order, apart from the prompt. */
  | { type: 'entry'; entry: Entry }
  /** Its model has failed, and it will try again after this long. */
  | { type: 'backing_off'; waitMs: number }
  /** Something of the conversation is known to be missing. */
  | { type: 'gap'; reason: string }
  /** It will not get over this by itself, so it is ended now. */
  | { type: 'hopeless'; outcome: AgentOutcome };

export type Exit = { code: number | null; stderr: string };

/** One invocation. Its prompt goes to stdin. */
export type Launch = {
  command: string[];
  /** Added to the basics, such as PATH, HOME and proxy settings. */
  environment: Record<string, string>;
  /** Written afresh, by their paths in `home`. They are read-only in the sandbox. */
  files?: Files;
  /** What else it needs to see in the sandbox, such as the package that it is installed in. */
  readable: string[];
  /** Every credential that it is given or can find by itself. */
  secrets: string[];
  /** For each JSON line of its stdout. */
  read(line: unknown): AgentEvent[];
  /** For each JSON line that is added to a transcript. */
  readTranscript?(line: unknown, path: string): AgentEvent[];
  /** For events that come by another way, until `close`. */
  listen?(hear: (events: AgentEvent[]) => void): void;
  close?(): void;
  /** Called last, also if it was killed. Returns null if it gave no account of how it ended. */
  conclude(exit: Exit): AgentOutcome | null;
};

export type Adapter = {
  /** Throws InputError, saying what to do, if it is not installed or cannot be used so. */
  check(choices: Pick<Setting, 'model' | 'effort' | 'isConfined'>): Promise<void>;
  /** Names the credential that will pay, without disclosing it. Null if no model is used. */
  payer(choices: Pick<Setting, 'model' | 'isConfined'>): Promise<string | null>;
  launch(setting: Setting): Promise<Launch>;

  /** The agent's own names for the tools of each ability, as its hook is told them. */
  tools: Record<Ability, string[]>;
  /** What the names of an MCP server's tools begin with. */
  mcpPrefix(server: string): string;
  /** The shell text that a call would run, and where if not in the hook's `cwd`. */
  commandIn(tool: string, input: Record<string, unknown>): { text: string; cwd?: string } | null;
  /** The input with which an allowed call is to be made instead. */
  amend?(tool: string, input: Record<string, unknown>): Record<string, unknown> | null;

  transcripts?: {
    root(place: Place): string;
    /** The files that are enough to go on with a conversation and its subagents, relative to the root. Called often. */
    list(place: Place, conversation: string): Promise<string[]>;
  };
};
