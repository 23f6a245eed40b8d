// What a transport is: one way of holding a conversation with an agent.
import type { z } from 'zod';
import type { Contract } from '../bundle/contract.ts';
import type { Row, Turn } from '../evidence.ts';
import type { AgentAccess } from '../world/world.ts';

export type User = {
  /** The user's next words, given the agent's last (null at the start); null once it has no more to say. */
  next(heard: string | null): Promise<string | null>;
};

export type CallRequest = {
  agent: AgentAccess;
  user: User;
  contract: Contract;
  scenario: string;
  /** New for every trial. */
  thread: string;
  /** For an agent that leaves a tool call to its caller. Gives the result's text. */
  runTool(tool: string, input: Row): Promise<string>;
  /** Called with each turn as it happens, so that a broken call keeps its transcript. */
  onTurn(turn: Turn): void;
  turnTimeoutMs: number;
  signal: AbortSignal;
};

export type Transport = {
  key: string;
  requires: string[];
  /** False if the agent is started for each call and has no port. */
  isServer: boolean;
  /** Throws a Fault, what `user` or `runTool` threw, or the signal's reason. */
  call(request: CallRequest): Promise<void>;
};

/** The way to an agent, for one conversation. */
export type Line = {
  /** Gives the agent's greeting, if it speaks first. */
  open?(): Promise<string | null>;
  say(text: string): Promise<string>;
  /** Always called, even if `open` failed. */
  close?(isFinished: boolean): Promise<void>;
};

/** An entry of the registry. */
export type TransportKind<Options = unknown> = {
  key: string;
  summary: string;
  isServer: boolean;
  /** Whether it fits an agent whose bundle names no transport. */
  claims(contract: Contract): boolean;
  /** The schema of its `options` in transport.json. */
  options(contract: Contract): z.ZodType<Options>;
  connect(options: Options, request: CallRequest): Line;
};

export function isChat({ modality, interface: face }: Contract, kind: Contract['interface']['kind']): boolean {
  return modality === 'chat' && face.kind === kind;
}
