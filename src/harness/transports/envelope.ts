// What the two chat envelopes share: the whole history in each request, and tool calls left to the caller.
import { z } from 'zod';
import { describeIssues } from '../../system/files.ts';
import type { Contract, Tool } from '../bundle/contract.ts';
import { isRow, type Row } from '../evidence.ts';
import { Fault } from '../fault.ts';
import { joined, jsonOrUndefined, textOf } from './events.ts';
import { Headers, HttpClient, Path } from './http-client.ts';
import { excerpt, malformed, unlessAborted } from './limits.ts';
import { wordsOf } from './reply.ts';
import { asText } from './template.ts';
import type { CallRequest, Line } from './transport.ts';

const MAX_REQUESTS_A_TURN = 8;

export const EnvelopeOptions = z.strictObject({
  path: Path,
  headers: Headers,
  include_tools: z.boolean().default(true),
});
export type EnvelopeOptions = z.infer<typeof EnvelopeOptions>;

export type ToolSchema = Pick<Tool, 'name' | 'description' | 'parameters'>;
export type Envelope = {
  request(messages: Row[], tools: ToolSchema[], turn: number): Row;
  /** The part of a reply that holds its text and calls. */
  messageIn(reply: Row): unknown;
  /** How the history carries an assistant's calls. */
  encodeCalls(calls: Row[]): unknown;
};

const Id = z.union([z.string(), z.number().transform(String)]).nullish();
const Named = z.object({ name: z.string().min(1), arguments: z.unknown().optional() });
const Message = z.object({
  content: z.unknown().optional(),
  message: z.unknown().optional(),
  refusal: z.unknown().optional(),
  tool_calls: z
    .array(
      z.union([
        z.object({ id: Id, function: Named }).transform(({ id, function: named }) => ({ id, ...named })),
        Named.extend({ id: Id }),
      ]),
    )
    .nullish(),
  tool_responses: z.array(z.looseObject({ tool_call_id: Id, id: Id })).nullish(),
});

/** `reported` is the result that the agent gives for a call that it says it has made. */
type Call = { id: string; name: string; input: Row; reported: string | undefined };

function readReply(body: string, envelope: Envelope): { text: string; calls: Call[] } {
  const reply = jsonOrUndefined(body);
  if (!isRow(reply)) throw malformed('is not a JSON object', body);
  const parsed = Message.safeParse(envelope.messageIn(reply));
  if (!parsed.success) throw malformed(`does not fit its envelope (${describeIssues(parsed.error)})`, body);
  const { content, message, refusal, tool_calls, tool_responses } = parsed.data;
  const responses = new Map(tool_responses?.map((response) => [response.tool_call_id ?? response.id, response]));
  const calls = (tool_calls ?? []).map((call, index): Call => {
    const id = call.id || `call_${index + 1}`;
    const response = responses.get(id);
    const reported = response && asText(response.result ?? response.content ?? response.error);
    return { id, name: call.name, input: inputOf(call.arguments), reported };
  });
  const text = wordsOf(content) || (wordsOf(message) ?? wordsOf(refusal) ?? wordsOf(content));
  if (!text && reply.error) throw new Fault('agent', 'agent_error', `The agent reported an error: ${excerpt(body)}`);
  if (text === undefined && content !== null && !calls.length) throw malformed('has no text and no tool calls', body);
  return { text: text ?? '', calls };
}

function inputOf(given: unknown): Row {
  if (given == null || given === '') return {};
  const value = typeof given === 'string' ? jsonOrUndefined(given) : given;
  return isRow(value) ? value : { _raw: given };
}

function callersTools({ tools }: Contract): ToolSchema[] {
  return tools
    .filter(({ entry }) => entry.mode === 'service' || entry.mode === 'command')
    .map(({ name, description, parameters }) => ({ name, description, parameters }));
}

export function envelopeLine(
  envelope: Envelope,
  exchange: (body: string) => Promise<string>,
  { include_tools }: Pick<EnvelopeOptions, 'include_tools'>,
  { contract, runTool, signal }: CallRequest,
): Line {
  const tools = include_tools ? callersTools(contract) : [];
  const isAgents = (name: string): boolean =>
    contract.tools.some((tool) => tool.name === name && tool.entry.mode === 'agent');
  const messages: Row[] = [];
  let turn = -1;

  async function remember(content: string, calls: Call[]): Promise<void> {
    const written = calls.map(({ id, name, input }) => {
      return { id, type: 'function', function: { name, arguments: JSON.stringify(input) } };
    });
    messages.push({ role: 'assistant', content, ...(calls.length && { tool_calls: envelope.encodeCalls(written) }) });
    for (const { id, name, input, reported } of calls) {
      const result = reported ?? (await unlessAborted(signal, () => runTool(name, input)));
      messages.push({ role: 'tool', tool_call_id: id, name, content: result });
    }
  }

  return {
    async say(words) {
      turn += 1;
      messages.push({ role: 'user', content: words });
      const said: string[] = [];
      for (let round = 1; ; round += 1) {
        const reply = readReply(await exchange(JSON.stringify(envelope.request(messages, tools, turn))), envelope);
        // A bare mention of a tool that the agent runs itself is a report too.
        const calls = reply.calls.filter(({ name, reported }) => reported !== undefined || !isAgents(name));
        const isLast = calls.every(({ reported }) => reported !== undefined);
        if (!isLast && round === MAX_REQUESTS_A_TURN) {
          throw new Fault(
            'agent',
            'too_many_rounds',
            `The agent still asked for tools after ${round} requests in a turn`,
          );
        }
        await remember(reply.text, calls);
        if (reply.text) said.push(reply.text);
        if (isLast) return said.join('\n');
      }
    },
  };
}

export function posting({ path, headers }: EnvelopeOptions, request: CallRequest): (body: string) => Promise<string> {
  const client = new HttpClient(request);
  const call = { method: 'POST', path, headers: { 'content-type': 'application/json', ...headers } };
  return (body) => client.send({ ...call, body }, (response) => joined(textOf(response)));
}
