// What Assay reads of Claude Code's stream-json.
import { z } from 'zod';
import type { Entry, Tokens } from '../../adapter.ts';

export const Count = z.coerce.number().nonnegative().catch(0);

/** Without a suffix such as [1m], which chooses the context window. */
export const Model = z.string().transform((name) => name.replace(/\[\w+\]$/, ''));

const Usage = z
  .object({
    input_tokens: Count,
    output_tokens: Count,
    cache_read_input_tokens: Count,
    cache_creation_input_tokens: Count,
    cache_creation: z.object({ ephemeral_1h_input_tokens: Count }).nullish(),
  })
  .transform(
    (usage): Tokens => ({
      input: usage.input_tokens,
      output: usage.output_tokens,
      cacheRead: usage.cache_read_input_tokens,
      cacheWrite: usage.cache_creation_input_tokens,
      cacheWriteHour: usage.cache_creation?.ephemeral_1h_input_tokens,
    }),
  );

const ModelUsage = z
  .object({
    inputTokens: Count,
    outputTokens: Count,
    cacheReadInputTokens: Count,
    cacheCreationInputTokens: Count,
    cacheCreationEphemeral1hInputTokens: Count,
  })
  .transform(
    (usage): Tokens => ({
      input: usage.inputTokens,
      output: usage.outputTokens,
      cacheRead: usage.cacheReadInputTokens,
      cacheWrite: usage.cacheCreationInputTokens,
      cacheWriteHour: usage.cacheCreationEphemeral1hInputTokens,
    }),
  );

const Part = z.object({ type: z.string(), text: z.string().optional() });
const ResultText = z.union([
  z.string(),
  z.array(Part).transform((parts) => parts.map(({ type, text }) => text ?? `[${type}]`).join('\n')),
]);

const Block = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('thinking'), thinking: z.string() }),
  z.object({ type: z.literal('tool_use'), id: z.string(), name: z.string(), input: z.unknown() }),
  z.object({
    type: z.literal('tool_result'),
    tool_use_id: z.string(),
    content: ResultText.catch(''),
    is_error: z.boolean().catch(false),
  }),
]);

/** Images and redacted thinking become null. */
const Content = z.preprocess(
  (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content),
  z.array(Block.nullable().catch(null)),
);
/** The id of the call that started the subagent. */
const Parent = z.string().nullable().catch(null);

export const Line = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('system'),
    subtype: z.enum(['init', 'api_retry']),
    session_id: z.string(),
    model: Model.optional(),
    error_status: z.number().nullish(),
    retry_delay_ms: Count,
  }),
  z.object({ type: z.literal('user'), parent_tool_use_id: Parent, message: z.object({ content: Content }) }),
  z.object({
    type: z.literal('assistant'),
    parent_tool_use_id: Parent,
    error: z.string().nullish(),
    message: z.object({
      id: z.string().catch(''),
      model: z.string().catch(''),
      content: Content,
      usage: Usage.nullish(),
    }),
  }),
  z.object({
    type: z.literal('rate_limit_event'),
    rate_limit_info: z.object({
      status: z.string(),
      resetsAt: z.number().nullish(),
      isUsingOverage: z.boolean().nullish(),
    }),
  }),
  z.object({
    type: z.literal('result'),
    // `subtype` says "success" even after an error.
    is_error: z.boolean(),
    result: z.string().optional(),
    errors: z.array(z.string()).catch([]),
    api_error_status: z.number().nullish(),
    // `usage` leaves out subagents, and `modelUsage` counts earlier invocations again.
    model_usage_since_last_result: z.record(z.string(), ModelUsage).nullish(),
    usage: Usage.nullish(),
  }),
]);
export type LineOf<Type> = Extract<z.infer<typeof Line>, { type: Type }>;

export function entriesIn({ type: role, parent_tool_use_id: agent, message }: LineOf<'user' | 'assistant'>): Entry[] {
  return message.content.flatMap((block): Entry[] => {
    switch (block?.type) {
      case 'text':
        return [{ agent, type: 'message', role, text: block.text }];
      case 'thinking':
        return block.thinking ? [{ agent, type: 'thinking', text: block.thinking }] : [];
      case 'tool_use':
        return [{ agent, type: 'tool_call', id: block.id, tool: block.name, input: block.input }];
      case 'tool_result':
        return [{ agent, type: 'tool_result', id: block.tool_use_id, text: block.content, is_error: block.is_error }];
      default:
        return [];
    }
  });
}
