// Codex's transcripts, one for each thread. Unlike its stdout they have subagents, and the usage of each response.
import { readdir } from 'node:fs/promises';
import { basename } from 'node:path';
import { z } from 'zod';
import { Folder } from '../../../system/folder.ts';
import type { AgentEvent, Entry } from '../../adapter.ts';

const Count = z.number().catch(0);
const Text = z.union([
  z.string(),
  z
    .array(z.object({ text: z.string().optional() }))
    .transform((parts) => parts.flatMap(({ text }) => text ?? []).join('\n')),
]);

const Item = z.discriminatedUnion('type', [
  z.object({ type: z.literal('message'), role: z.literal('assistant'), content: Text }),
  z.object({ type: z.literal('agent_message'), content: Text }),
  z.object({ type: z.literal('reasoning'), summary: Text }),
  z.object({
    type: z.literal('function_call'),
    call_id: z.string(),
    namespace: z.string().nullish(),
    name: z.string(),
    arguments: z.string(),
  }),
  z.object({ type: z.literal('custom_tool_call'), call_id: z.string(), name: z.string(), input: z.string() }),
  z.object({ type: z.literal('web_search_call'), id: z.string().catch(''), action: z.unknown() }),
  z.object({ type: z.enum(['function_call_output', 'custom_tool_call_output']), call_id: z.string(), output: Text }),
]);

const lineOf = <Type extends string, Payload extends z.ZodType>(type: Type, payload: Payload) =>
  z.object({ type: z.literal(type), ordinal: Count, payload });

const Line = z.discriminatedUnion('type', [
  lineOf('session_meta', z.object({ subagent_history_start_ordinal: z.number() })),
  lineOf('turn_context', z.object({ model: z.string() })),
  lineOf('response_item', Item),
  lineOf('event_msg', z.object({ item: z.object({ type: z.literal('UserMessage'), content: Text }) })),
  lineOf(
    'token_usage_record',
    z.object({
      model: z.string(),
      usage: z.object({
        input_tokens: Count,
        cached_input_tokens: Count,
        cache_write_input_tokens: Count,
        output_tokens: Count,
      }),
    }),
  ),
]);

/** A rollout has no flag for a call that failed. */
const FAILED = /^(Script failed|(Command|Tool call) blocked by|unsupported call)|^Process exited with code [1-9]/m;

export function rolloutReader(isRoot: (thread: string) => boolean): (line: unknown, path: string) => AgentEvent[] {
  /** A subagent's rollout may begin with a copy of its parent's. */
  const firstOwnLine = new Map<string, number>();
  let responses = 0;

  return (raw, path) => {
    const line = Line.safeParse(raw).data;
    const thread = basename(path, '.jsonl').slice(-36);
    const agent = isRoot(thread) ? null : thread;
    if (!line || line.ordinal < (firstOwnLine.get(thread) ?? 0)) return [];
    switch (line.type) {
      case 'session_meta':
        firstOwnLine.set(thread, line.payload.subagent_history_start_ordinal);
        return [];
      case 'turn_context':
        return [{ type: 'model', model: line.payload.model }];
      case 'response_item':
        return [{ type: 'entry', entry: entryOf(line.payload, agent) }];
      case 'event_msg':
        if (!agent) return [];
        return [{ type: 'entry', entry: { agent, type: 'message', role: 'user', text: line.payload.item.content } }];
      case 'token_usage_record': {
        const { model, usage } = line.payload;
        const { cached_input_tokens: cacheRead, cache_write_input_tokens: cacheWrite, output_tokens: output } = usage;
        const tokens = { input: usage.input_tokens - cacheRead - cacheWrite, output, cacheRead, cacheWrite };
        return [{ type: 'billed', response: String(++responses), model, tokens }];
      }
    }
  };
}

function entryOf(item: z.infer<typeof Item>, agent: string | null): Entry {
  switch (item.type) {
    case 'message':
      return { agent, type: 'message', role: 'assistant', text: item.content };
    case 'agent_message':
      return { agent, type: 'message', role: 'user', text: item.content };
    case 'reasoning':
      return { agent, type: 'thinking', text: item.summary };
    case 'function_call': {
      const tool = item.namespace ? `${item.namespace}__${item.name}` : item.name;
      return { agent, type: 'tool_call', id: item.call_id, tool, input: parsedIfJson(item.arguments) };
    }
    case 'custom_tool_call':
      return { agent, type: 'tool_call', id: item.call_id, tool: item.name, input: item.input };
    case 'web_search_call':
      return { agent, type: 'tool_call', id: item.id, tool: 'web_search', input: item.action };
    default:
      return { agent, type: 'tool_result', id: item.call_id, text: item.output, is_error: FAILED.test(item.output) };
  }
}

function parsedIfJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export async function listRollouts(root: string, conversation: string): Promise<string[]> {
  const folder = await Folder.at(root);
  const names = await readdir(root, { recursive: true });
  const found: string[] = [];
  for (const name of names.filter((name) => name.endsWith('.jsonl')).sort()) {
    // A subagent's has its own id in its name, and the conversation's near its beginning.
    const beginning = await folder.reading(name, (file) => file.read()).catch(() => null);
    if (beginning?.buffer.toString().includes(`"session_id":"${conversation}"`)) found.push(name);
  }
  return found;
}
