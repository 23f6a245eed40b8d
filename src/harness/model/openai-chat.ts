// OpenAI's Chat Completions, which many other providers speak too.
import { isRow, type Row } from '../evidence.ts';
import { type Api, argumentsOf, assistantMessage, type Content, textOf, tokensWithin, toolOf } from './api.ts';
import type { Chat, IssuedCall, IssuedReply, Message } from './chat.ts';

type Invocation = { name: string; arguments: string };
type Call = { id: string; type?: string; function?: Invocation; custom?: { name: string; input: string } };
type ChatMessage = {
  role: string;
  content?: Content;
  refusal?: string | null;
  name?: string;
  tool_calls?: Call[] | null;
  tool_call_id?: string;
  /** The form that came before `tool_calls`. It has no ids, so the function's name serves as one. */
  function_call?: Invocation | null;
};
type Definition = Parameters<typeof toolOf>[0];
type Request = {
  model: string;
  messages: ChatMessage[];
  tools?: { type?: string; function?: Definition; custom?: Definition }[];
  functions?: Definition[];
  stream_options?: { include_usage?: boolean };
};
type Usage = { prompt_tokens?: number; completion_tokens?: number; prompt_tokens_details?: { cached_tokens?: number } };
type Choice = Row & { index: number; message: ChatMessage; finish_reason: string | null };
type Response = Row & { choices: Choice[]; usage?: Row & Usage };
type CallPiece = Row & { index?: number; id?: string; function?: { name?: string } };
type Delta = Row & { tool_calls?: CallPiece[] | null };
type Chunk = Row & { choices?: (Row & { index?: number; delta?: Delta })[] };

/** Some providers repeat these in every chunk. All other text comes in pieces. */
const SENT_WHOLE = new Set(['role', 'id', 'type', 'name', 'format', 'finish_reason', 'native_finish_reason']);

export const openaiChat: Api<Request, Response, Chunk> = {
  chatOf({ model, messages, tools, functions }) {
    const isSystem = ({ role }: ChatMessage): boolean => role === 'system' || role === 'developer';
    const definitions = functions ?? (tools ?? []).flatMap((tool) => tool.function ?? tool.custom ?? []);
    return {
      model,
      system: messages.flatMap((message) => (isSystem(message) ? textOf(message.content) : [])).join('\n\n'),
      messages: messages.filter((message) => !isSystem(message)).map(messageOf),
      tools: definitions.map(toolOf),
    };
  },

  isResponse: ({ choices }) => Array.isArray(choices) && choices.every((choice) => isRow(choice?.message)),

  replyOf: ({ choices: [first] }) => (first ? replyIn(first.message) : { text: '', calls: [] }),

  tokensOf: ({ usage }) =>
    usage
      ? tokensWithin(usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details?.cached_tokens ?? 0)
      : null,

  responseOf({ text, calls }, { model, functions }, stem) {
    const message: ChatMessage = { role: 'assistant', content: calls.length ? text || null : text, refusal: null };
    const form = functions ? 'function_call' : 'tool_calls';
    if (calls.length)
      Object.assign(message, { [form]: functions ? calls.map(callFor)[0]?.function : calls.map(callFor) });
    return {
      id: `chatcmpl-${stem}`,
      object: 'chat.completion',
      created: 1,
      model,
      choices: [{ index: 0, message, logprobs: null, finish_reason: calls.length ? form : 'stop' }],
      usage: { prompt_tokens: 0, completion_tokens: 0, total_tokens: 0 },
    };
  },

  streamOf({ choices, usage, ...envelope }, { stream_options }) {
    const chunks: Row[] = choices.flatMap(({ message: { tool_calls, ...delta }, ...closing }) => {
      const chunk = (delta: Row): Row => ({ choices: [{ index: closing.index, delta, finish_reason: null }] });
      const calls = (tool_calls ?? []).map((call, index) => chunk({ tool_calls: [{ ...call, index }] }));
      return [chunk(delta), ...calls, { choices: [{ ...closing, delta: {} }] }];
    });
    if (stream_options?.include_usage) chunks.push({ choices: [], usage });
    const lines = chunks.map((chunk) => JSON.stringify({ ...envelope, object: 'chat.completion.chunk', ...chunk }));
    return [...lines, '[DONE]'].map((line) => `data: ${line}\n\n`).join('');
  },

  isClosing: ({ choices }) => choices?.some((choice) => choice.finish_reason) ?? false,

  assemble(chunks) {
    const envelope: Row = {};
    const choices: Row[] = [];
    const calls: CallPiece[][] = [];
    for (const { choices: pieces, obfuscation: _padding, ...rest } of chunks) {
      for (const [key, value] of Object.entries(rest)) if (value) envelope[key] = value;
      for (const { index = 0, delta, ...closing } of pieces ?? []) {
        const { tool_calls, ...message } = delta ?? {};
        choices[index] = merged(choices[index] ?? { index, message: { role: 'assistant' } }, { message, ...closing });
        calls[index] = (tool_calls ?? []).reduce(withPiece, calls[index] ?? []);
      }
    }
    const whole = choices.flatMap((choice, at) => {
      const tool_calls = (calls[at] ?? []).map(({ index: _position, ...call }) => call);
      return tool_calls.length ? merged(choice, { message: { tool_calls } }) : choice;
    });
    return { ...envelope, object: 'chat.completion', choices: whole as Choice[] };
  },
};

export function chatRequestOf({ model, system, messages, tools }: Chat): Request {
  const said = messages.map(({ role, text, calls, callId }) => ({
    role,
    content: text,
    ...(calls?.length && { tool_calls: calls.map(callFor) }),
    ...(callId && { tool_call_id: callId }),
  }));
  return {
    model,
    messages: system ? [{ role: 'system', content: system }, ...said] : said,
    ...(tools.length && { tools: tools.map((tool) => ({ type: 'function', function: tool })) }),
  };
}

function messageOf(message: ChatMessage): Message {
  if (message.role === 'assistant') return assistantMessage(replyIn(message));
  const text = textOf(message.content);
  if (message.role === 'user') return { role: 'user', text };
  return { role: 'tool', text, callId: message.tool_call_id ?? message.name ?? '' };
}

function replyIn({ content, refusal, tool_calls, function_call }: ChatMessage): IssuedReply {
  const calls: Call[] = function_call ? [{ id: function_call.name, function: function_call }] : (tool_calls ?? []);
  return {
    text: textOf(content ?? refusal),
    calls: calls.map(({ id, custom, function: invoked }) => ({
      id: id ?? '',
      tool: invoked?.name ?? custom?.name ?? '',
      arguments: invoked ? argumentsOf(invoked.arguments) : { input: custom?.input },
    })),
  };
}

function callFor({ id, tool, arguments: input }: IssuedCall): Call {
  return { id, type: 'function', function: { name: tool, arguments: JSON.stringify(input) } };
}

/** Some providers give no index, or 0 for every call, so a name with a new id begins a call too. */
function withPiece(calls: CallPiece[], piece: CallPiece): CallPiece[] {
  const begun = calls.findLast(({ index }) => index === piece.index || piece.index === undefined);
  if (!begun || (piece.function?.name && piece.id && piece.id !== begun.id)) calls.push(piece);
  else merged(begun, piece);
  return calls;
}

/** Keeps fields that Assay does not know, such as a provider's reasoning, since an agent may send them back. */
function merged(whole: Row, piece: Row): Row {
  for (const [key, value] of Object.entries(piece)) {
    const held = Object.hasOwn(whole, key) ? whole[key] : undefined;
    if (isRow(held) && isRow(value)) merged(held, value);
    else if (Array.isArray(held) && Array.isArray(value)) held.push(...value);
    else if (typeof held === 'string' && typeof value === 'string')
      whole[key] = SENT_WHOLE.has(key) ? value || held : held + value;
    else whole[key] = value ?? held ?? null;
  }
  return whole;
}
