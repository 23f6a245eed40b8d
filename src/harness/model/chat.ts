// A conversation with a model, in the same terms for every API.
import type { Row } from '../evidence.ts';

export type IssuedCall = { id: string; tool: string; arguments: Row };

export type Message = {
  role: 'user' | 'assistant' | 'tool';
  text: string;
  calls?: IssuedCall[];
  /** Of a tool's result: the call that it answers. */
  callId?: string;
  isError?: boolean;
};

export type Chat = {
  model: string;
  system: string;
  messages: Message[];
  tools: { name: string; description: string; parameters: Row }[];
};

export type Reply = { text?: string; calls?: { tool: string; arguments: Row }[] };

/** A reply whose calls have their ids. */
export type IssuedReply = { text: string; calls: IssuedCall[] };

export type Speaker = 'agent' | 'user' | 'judge';
