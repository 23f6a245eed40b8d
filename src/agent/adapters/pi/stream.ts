// Reads Pi's JSON events.
import { z } from 'zod';
import type { AgentEvent, Entry, Launch, Tokens } from '../../adapter.ts';
import type { AgentOutcome } from '../../outcome.ts';
import type { Credential } from '../failures.ts';
import { outcomeOfFailure, statusIn } from '../told-failures.ts';

const Count = z.number().catch(0);
const Usage = z
  .object({ input: Count, output: Count, cacheRead: Count, cacheWrite: Count, cacheWrite1h: Count })
  .transform(({ cacheWrite1h, ...tokens }) => ({ ...tokens, cacheWriteHour: cacheWrite1h }));

const Block = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('thinking'), thinking: z.string() }),
  z.object({ type: z.literal('toolCall'), id: z.string(), name: z.string(), arguments: z.unknown() }),
]);
const Content = z.array(Block.nullable().catch(null)).transform((blocks) => blocks.filter((block) => block !== null));

const Reply = z.object({
  role: z.literal('assistant'),
  content: Content,
  model: z.string(),
  usage: Usage,
  stopReason: z.string(),
  errorMessage: z.string().default(''),
});
const ToolResult = z.object({
  role: z.literal('toolResult'),
  toolCallId: z.string(),
  content: Content,
  isError: z.boolean(),
});

const Line = z.discriminatedUnion('type', [
  z.object({ type: z.literal('session'), id: z.string() }),
  z.object({ type: z.literal('message_start'), message: Reply }),
  z.object({ type: z.literal('message_end'), message: z.discriminatedUnion('role', [Reply, ToolResult]) }),
  z.object({
    type: z.literal('compaction_end'),
    result: z.object({ usage: Usage }).optional().catch(undefined),
    errorMessage: z.string().default(''),
  }),
  z.object({ type: z.literal('auto_retry_start'), delayMs: z.number() }),
  z.object({ type: z.literal('agent_settled') }),
]);

export function streamReader(
  model: string,
  isResumed: boolean,
  credential: Credential,
): Pick<Launch, 'read' | 'conclude'> {
  let hasHistory = isResumed;
  let responses = 0;
  let lastReply: z.infer<typeof Reply> | null = null;
  let compactionError = '';
  let hasSettled = false;
  const billed = (tokens: Tokens): AgentEvent => ({ type: 'billed', response: String(responses), model, tokens });

  return {
    read(raw) {
      const line = Line.safeParse(raw).data;
      switch (line?.type) {
        case 'session':
          return [
            { type: 'started', conversation: line.id },
            { type: 'model', model },
          ];
        case 'message_start':
          responses++;
          model = line.message.model;
          return [billed(line.message.usage)];
        case 'message_end': {
          const { message } = line;
          if (message.role === 'toolResult') {
            const result = { id: message.toolCallId, text: textOf(message), is_error: message.isError };
            return [{ type: 'entry', entry: { agent: null, type: 'tool_result', ...result } }];
          }
          [lastReply, compactionError] = [message, ''];
          hasHistory ||= message.stopReason !== 'error';
          const entries = message.content.map((block): AgentEvent => ({ type: 'entry', entry: entryOf(block) }));
          return [billed(message.usage), ...entries];
        }
        case 'compaction_end':
          responses++;
          compactionError = line.errorMessage;
          return line.result ? [billed(line.result.usage)] : [];
        case 'auto_retry_start':
          return [{ type: 'backing_off', waitMs: line.delayMs }];
        case 'agent_settled':
          hasSettled = true;
          return [];
        default:
          return [];
      }
    },

    // Its exit status is 0 even after an error.
    conclude({ stderr }) {
      if (/No session found matching/.test(stderr))
        return {
          ending: 'crashed',
          detail: 'Pi cannot resume: its transcript is missing. It needs a new conversation',
        };
      if (!hasSettled || !lastReply || lastReply.stopReason === 'aborted') return null;
      if (lastReply.stopReason === 'error') return outcomeOfError(lastReply.errorMessage, hasHistory, credential);
      if (lastReply.stopReason !== 'length') return { ending: 'finished', detail: textOf(lastReply) };
      return /^Truncated response recovery failed/.test(compactionError)
        ? { ending: 'output_limit', detail: "Pi gave up, because its replies kept passing the model's output limit" }
        : { ending: 'finished', detail: `Its last reply stopped at the model's output limit: ${textOf(lastReply)}` };
    },
  };
}

function outcomeOfError(message: string, hasHistory: boolean, credential: Credential): AgentOutcome {
  const outcome = outcomeOfFailure('Pi', { status: statusIn(message), message, hasHistory }, credential);
  const minutes = /try again in ~?(\d+) min/i.exec(message)?.[1];
  return minutes ? { ...outcome, retryAfterMs: (Number(minutes) + 1) * 60_000 } : outcome;
}

function entryOf(block: z.infer<typeof Block>): Entry {
  if (block.type === 'text') return { agent: null, type: 'message', role: 'assistant', text: block.text };
  if (block.type === 'thinking') return { agent: null, type: 'thinking', text: block.thinking };
  return { agent: null, type: 'tool_call', id: block.id, tool: block.name, input: block.arguments };
}

function textOf({ content }: { content: z.infer<typeof Content> }): string {
  return content.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
}
