// OpenAI's Responses API. A request may cite earlier responses and items by id in place of sending them again.
import { isRow, type Row } from '../evidence.ts';
import { type Api, argumentsOf, type Content, namedEvents, type Stored, textOf, tokensWithin, toolOf } from './api.ts';
import type { Message } from './chat.ts';

type Item = Row & {
  type?: string;
  id?: string;
  role?: string;
  content?: Content;
  call_id?: string;
  name?: string;
  arguments?: string;
  output?: Content;
};
type Request = {
  model: string;
  instructions?: string | null;
  input?: string | Item[];
  previous_response_id?: string | null;
  tools?: (Parameters<typeof toolOf>[0] & { type: string })[];
};
type Usage = { input_tokens?: number; output_tokens?: number; input_tokens_details?: { cached_tokens?: number } };
type Response = Row & { id: string; output: Item[]; usage?: (Row & Usage) | null };
type Event = Row & { type: string; response?: Response; item?: Item };

const NO_USAGE = {
  input_tokens: 0,
  input_tokens_details: { cached_tokens: 0 },
  output_tokens: 0,
  output_tokens_details: { reasoning_tokens: 0 },
  total_tokens: 0,
};

export const openaiResponses: Api<Request, Response, Event> = {
  chatOf(request, stored) {
    const items = itemsOf(request, stored);
    const rules = items.filter(({ role }) => role === 'system' || role === 'developer');
    return {
      model: request.model,
      system: [request.instructions, ...rules.map(({ content }) => textOf(content))].filter(Boolean).join('\n\n'),
      messages: messagesOf(items),
      tools: (request.tools ?? []).filter(({ type }) => type === 'function' || type === 'custom').map(toolOf),
    };
  },

  store(request, { id, output }, stored) {
    stored.set(id, [...itemsOf(request, stored), ...output]);
    for (const item of output) if (item.id) stored.set(item.id, [item]);
  },

  isResponse: ({ output }) => Array.isArray(output) && output.every(isRow),

  replyOf({ output }) {
    const [said] = messagesOf(output);
    return { text: said?.text ?? '', calls: said?.calls ?? [] };
  },

  tokensOf: ({ usage }) =>
    usage ? tokensWithin(usage.input_tokens, usage.output_tokens, usage.input_tokens_details?.cached_tokens) : null,

  responseOf({ text, calls }, { model }, stem) {
    const status = 'completed';
    const output: Item[] = calls.map(({ id, tool, arguments: input }, index) => ({
      type: 'function_call',
      id: `fc_${stem}_${index}`,
      call_id: id,
      name: tool,
      arguments: JSON.stringify(input),
      status,
    }));
    const content = [{ type: 'output_text', text, annotations: [], logprobs: [] }];
    if (text || !calls.length)
      output.unshift({ type: 'message', id: `msg_${stem}`, role: 'assistant', status, content });
    return {
      id: `resp_${stem}`,
      object: 'response',
      created_at: 1,
      status,
      error: null,
      incomplete_details: null,
      model,
      output,
      parallel_tool_calls: true,
      tool_choice: 'auto',
      tools: [],
      usage: NO_USAGE,
    };
  },

  streamOf(response) {
    const begun = { ...response, status: 'in_progress', output: [], usage: null };
    const events: Event[] = [
      { type: 'response.created', response: begun },
      { type: 'response.in_progress', response: begun },
      ...response.output.flatMap((item, output_index) => eventsOf(item).map((event) => ({ ...event, output_index }))),
      { type: response.status === 'incomplete' ? 'response.incomplete' : 'response.completed', response },
    ];
    return namedEvents(events.map((event, sequence_number) => ({ ...event, sequence_number })));
  },

  isClosing: ({ type }) => /^response\.(completed|incomplete|failed)$/.test(type),

  assemble(events) {
    const response = events.findLast((event) => event.response)?.response ?? { id: '', output: [] };
    // A client builds its history from the items, which some providers leave out of the last event.
    const items = events.flatMap(({ type, item }) => (type === 'response.output_item.done' && item ? [item] : []));
    return items.length ? { ...response, output: items } : response;
  },
};

function itemsOf({ input = [], previous_response_id }: Request, stored: Stored): Item[] {
  const cited = (id?: string | null): Item[] => (stored.get(id ?? '') ?? []) as Item[];
  const given: Item[] = typeof input === 'string' ? [{ role: 'user', content: input }] : input;
  const isReference = ({ type, role }: Item): boolean => type === 'item_reference' || !(type || role);
  return [...cited(previous_response_id), ...given.flatMap((item) => (isReference(item) ? cited(item.id) : [item]))];
}

function messagesOf(items: Item[]): Message[] {
  const messages: Message[] = [];
  // The items of one reply make one message.
  const reply = (): Message => {
    if (messages.at(-1)?.role !== 'assistant') messages.push({ role: 'assistant', text: '' });
    return messages.at(-1) as Message;
  };
  for (const item of items) {
    const { type, role, call_id: id = '' } = item;
    if (role === 'user') messages.push({ role, text: textOf(item.content) });
    else if (role === 'assistant') reply().text = [reply().text, textOf(item.content)].filter(Boolean).join('\n');
    else if (type === 'function_call_output' || type === 'custom_tool_call_output')
      messages.push({ role: 'tool', text: textOf(item.output), callId: id });
    else if (type === 'function_call' || type === 'custom_tool_call') {
      const input = type === 'function_call' ? argumentsOf(item.arguments) : { input: item.input };
      reply().calls = [...(reply().calls ?? []), { id, tool: item.name ?? '', arguments: input }];
    }
  }
  return messages;
}

function eventsOf(item: Item): Event[] {
  const [emptied, filling] = fillingOf(item);
  return [
    {
      type: 'response.output_item.added',
      item: { ...item, ...emptied, ...(item.status ? { status: 'in_progress' } : {}) },
    },
    ...filling.map((event) => ({ ...event, item_id: item.id })),
    { type: 'response.output_item.done', item },
  ];
}

/** The fields of an item that begin empty, and the events that fill them. */
function fillingOf(item: Item): [Row, Event[]] {
  const written = (name: string, field: string, from: Row, extra?: Row): Event[] => [
    { type: `response.${name}.delta`, delta: from[field], ...extra },
    { type: `response.${name}.done`, [field]: from[field], ...extra },
  ];
  const parts = (list: unknown, name: string, indexName: string): Event[] =>
    ((list ?? []) as Row[]).flatMap((part, index) => {
      const field = part.type === 'refusal' ? 'refusal' : 'text';
      const kind = part.type === 'summary_text' ? 'reasoning_summary_text' : String(part.type);
      return [
        { type: `response.${name}.added`, part: { ...part, [field]: '' } },
        ...written(kind, field, part, { logprobs: [] }),
        { type: `response.${name}.done`, part },
      ].map((event) => ({ ...event, [indexName]: index }));
    });
  switch (item.type) {
    case 'function_call':
      return [{ arguments: '' }, written('function_call_arguments', 'arguments', item, { name: item.name })];
    case 'custom_tool_call':
      return [{ input: '' }, written('custom_tool_call_input', 'input', item)];
    case 'message':
      return [{ content: [] }, parts(item.content, 'content_part', 'content_index')];
    case 'reasoning':
      return [{ summary: [] }, parts(item.summary, 'reasoning_summary_part', 'summary_index')];
    default:
      return [{}, []];
  }
}
