// Anthropic's Messages API.
import { isRow, type Row } from '../evidence.ts';
import { type Api, argumentsOf, assistantMessage, type Content, namedEvents, textOf, toolOf } from './api.ts';
import type { Chat, IssuedReply, Message } from './chat.ts';

type Block = Row & { type: string; text?: string; id?: string; name?: string; tool_use_id?: string; content?: Content };
type Request = {
  model: string;
  max_tokens: number;
  system?: Content;
  messages: { role: string; content: string | Block[] }[];
  tools?: { name: string; description?: string; input_schema?: Row }[];
};
type Usage = {
  input_tokens?: number;
  output_tokens?: number;
  cache_read_input_tokens?: number | null;
  cache_creation_input_tokens?: number | null;
  cache_creation?: { ephemeral_1h_input_tokens?: number } | null;
};
type Response = Row & { content: Block[]; usage?: Usage };
type Event = Row & {
  type: string;
  index?: number;
  message?: Response;
  content_block?: Block;
  delta?: Row;
  usage?: Row;
};

const MAX_REPLY_TOKENS = 8_192;

export const anthropicMessages: Api<Request, Response, Event> = {
  chatOf: ({ model, system, messages, tools }) => ({
    model,
    system: textOf(system),
    messages: messages.flatMap(({ role, content }): Message[] => {
      const blocks: Block[] = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
      if (role === 'assistant') return [assistantMessage(replyIn(blocks))];
      const results = blocks.filter(({ type }) => type === 'tool_result').map(resultOf);
      return results.length < blocks.length ? [...results, { role: 'user', text: textOf(blocks) }] : results;
    }),
    tools: (tools ?? []).map((tool) => toolOf({ ...tool, parameters: tool.input_schema })),
  }),

  isResponse: ({ content }) => Array.isArray(content) && content.every(isRow),

  replyOf: ({ content }) => replyIn(content),

  tokensOf: ({ usage }) =>
    usage
      ? {
          input: usage.input_tokens ?? 0,
          output: usage.output_tokens ?? 0,
          cacheRead: usage.cache_read_input_tokens ?? 0,
          cacheWrite: usage.cache_creation_input_tokens ?? 0,
          cacheWriteHour: usage.cache_creation?.ephemeral_1h_input_tokens ?? 0,
        }
      : null,

  responseOf: (reply, { model }, stem) => ({
    id: `msg_${stem}`,
    type: 'message',
    role: 'assistant',
    model,
    content: blocksOf(reply),
    stop_reason: reply.calls.length ? 'tool_use' : 'end_turn',
    stop_sequence: null,
    usage: { input_tokens: 0, output_tokens: 0 },
  }),

  streamOf: ({ content, stop_reason, stop_sequence, ...message }) =>
    namedEvents([
      { type: 'message_start', message: { ...message, content: [], stop_reason: null, stop_sequence: null } },
      ...content.flatMap((block, index) => {
        const [emptied, deltas] = fillingOf(block);
        return [
          { type: 'content_block_start', index, content_block: { ...block, ...emptied } },
          ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
          { type: 'content_block_stop', index },
        ];
      }),
      { type: 'message_delta', delta: { stop_reason, stop_sequence }, usage: message.usage },
      { type: 'message_stop' },
    ]),

  isClosing: ({ type }) => type === 'message_delta' || type === 'message_stop',

  assemble(events) {
    const message: Row = {};
    const usage: Row = {};
    const blocks: Block[] = [];
    for (const { type, index = 0, delta = {}, content_block, ...event } of events) {
      if (content_block) blocks[index] = { ...content_block };
      else if (type === 'content_block_delta' && blocks[index]) extend(blocks[index], delta);
      else Object.assign(message, event.message, delta);
      // The counts are running totals.
      for (const [name, count] of Object.entries(event.usage ?? event.message?.usage ?? {}))
        usage[name] = count ?? usage[name];
    }
    const content = blocks.flatMap(({ partial_json, ...block }) =>
      partial_json ? { ...block, input: argumentsOf(partial_json) } : block,
    );
    return { ...message, content, usage };
  },
};

export function messagesRequestOf({ model, system, messages, tools }: Chat): Request {
  return {
    model,
    max_tokens: MAX_REPLY_TOKENS,
    ...(system && { system }),
    messages: messages.map(({ role, text, calls = [], callId, isError }) =>
      role === 'tool'
        ? { role: 'user', content: [{ type: 'tool_result', tool_use_id: callId, content: text, is_error: !!isError }] }
        : { role, content: calls.length ? blocksOf({ text, calls }) : text },
    ),
    ...(tools.length && { tools: tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })) }),
  };
}

function replyIn(blocks: Block[]): IssuedReply {
  const uses = blocks.filter(({ type }) => type === 'tool_use');
  return {
    text: textOf(blocks),
    calls: uses.map(({ id = '', name = '', input }) => ({ id, tool: name, arguments: argumentsOf(input) })),
  };
}

function resultOf({ content, tool_use_id, is_error }: Block): Message {
  return { role: 'tool', text: textOf(content), callId: tool_use_id, ...(is_error === true && { isError: true }) };
}

function blocksOf({ text, calls }: IssuedReply): Block[] {
  const uses = calls.map(({ id, tool, arguments: input }) => ({ type: 'tool_use', id, name: tool, input }));
  return text || !calls.length ? [{ type: 'text', text }, ...uses] : uses;
}

/** The fields of a block that begin empty, and the deltas that fill them. */
function fillingOf({ type, text, citations, thinking, signature, input }: Block): [Row, Row[]] {
  if (input) return [{ input: {} }, [{ type: 'input_json_delta', partial_json: JSON.stringify(input) }]];
  if (type === 'text') {
    const cited = ((citations ?? []) as Row[]).map((citation) => ({ type: 'citations_delta', citation }));
    return [{ text: '', ...(cited.length && { citations: [] }) }, [...cited, { type: 'text_delta', text }]];
  }
  if (type !== 'thinking') return [{}, []];
  return [
    { thinking: '', signature: '' },
    [
      { type: 'thinking_delta', thinking },
      { type: 'signature_delta', signature },
    ],
  ];
}

function extend(block: Block, { type: _kind, citation, ...pieces }: Row): void {
  if (citation) block.citations = [...((block.citations ?? []) as Row[]), citation];
  for (const [field, piece] of Object.entries(pieces)) block[field] = `${block[field] ?? ''}${piece ?? ''}`;
}
