// Small agents on the makers' own clients, and the loopback servers that they talk to.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as textOf } from 'node:stream/consumers';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { onTestFinished, vi } from 'vitest';
import { live } from '../../src/harness/model/live.ts';
import { ModelProxy } from '../../src/harness/model/proxy.ts';

export const OPERATOR_KEY = 'sk-made-up-operator-0123456789';
export const AGENT_KEY = 'sk-made-up-agent';
export const PARAMETERS = { type: 'object', properties: { order: { type: 'string' } } };
const LOOKUP = { name: 'lookup', description: 'Finds an order' };
const lookup = ({ order }) => `order ${order} has shipped`;

export async function listen(listener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

export async function trial(source) {
  const proxy = new ModelProxy();
  const { url } = await listen(proxy.listener);
  async function post(body, path = '/v1/chat/completions', options = {}) {
    const response = await fetch(url + path, { method: 'POST', body: JSON.stringify(body), ...options });
    return { status: response.status, body: await response.json() };
  }
  return { proxy, url, post, seen: proxy.observe(source) };
}

/** Whatever accounts and proxies this machine has are put out of reach. */
export function useAccounts(variables) {
  for (const name of Object.keys(process.env))
    if (/^(OPENAI|ANTHROPIC)_|_PROXY$/i.test(name)) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** A live source whose provider is `answer`, which writes a response or returns its JSON. */
export async function provider(answer, variables = {}) {
  const received = [];
  const { url } = await listen(async (request, response) => {
    const body = JSON.parse((await textOf(request)) || '{}');
    received.push({ path: request.url, headers: request.headers, body });
    const json = await answer(response, body, received.length);
    if (!response.headersSent) response.setHeader('content-type', 'application/json').end(JSON.stringify(json));
  });
  useAccounts({
    OPENAI_BASE_URL: `${url}/gateway/v1`,
    OPENAI_API_KEY: OPERATOR_KEY,
    ANTHROPIC_BASE_URL: url,
    ANTHROPIC_API_KEY: OPERATOR_KEY,
    ...variables,
  });
  const bills = [];
  const stop = new AbortController();
  const source = live({ signal: stop.signal, onBilled: (model, tokens) => bills.push({ model, ...tokens }) });
  return { source, received, bills, url, stop };
}

export const completion = (message, usage = { prompt_tokens: 10, completion_tokens: 2 }) => ({
  model: 'm-1',
  choices: [{ index: 0, message: { role: 'assistant', ...message }, finish_reason: 'stop' }],
  usage,
});
export const saying = (content, rest = {}) => ({ model: 'm', messages: [{ role: 'user', content }], ...rest });

export const openai = (baseURL) => new OpenAI({ baseURL, apiKey: AGENT_KEY, organization: null, project: null });
export const anthropic = (baseURL) => new Anthropic({ baseURL, apiKey: AGENT_KEY, authToken: null });

async function chatAgent(url, isStreamed) {
  const api = openai(url).chat.completions;
  const messages = [
    { role: 'system', content: 'Be brief.' },
    { role: 'user', content: 'Where are my orders?' },
  ];
  for (;;) {
    const request = {
      model: 'm',
      messages,
      tools: [{ type: 'function', function: { ...LOOKUP, parameters: PARAMETERS } }],
    };
    const { message } = (await (isStreamed ? api.stream(request).finalChatCompletion() : api.create(request)))
      .choices[0];
    if (!message.tool_calls?.length) return message.content;
    messages.push(message);
    for (const call of message.tool_calls)
      messages.push({ role: 'tool', tool_call_id: call.id, content: lookup(JSON.parse(call.function.arguments)) });
  }
}

const responsesAgent = (history) => async (url, isStreamed) => {
  const api = openai(url).responses;
  let next = { input: [{ role: 'user', content: 'Where are my orders?' }] };
  for (;;) {
    const tools = [{ type: 'function', ...LOOKUP, parameters: PARAMETERS }];
    const request = { model: 'm', instructions: 'Be brief.', tools, ...next };
    const { id, output } = await (isStreamed ? api.stream(request).finalResponse() : api.create(request));
    const results = output
      .filter(({ type }) => type === 'function_call')
      .map((call) => ({
        type: 'function_call_output',
        call_id: call.call_id,
        output: lookup(JSON.parse(call.arguments)),
      }));
    if (!results.length) return output.at(-1).content[0].text;
    const items = history === 'references' ? output.map(({ id }) => ({ type: 'item_reference', id })) : output;
    next =
      history === 'previous'
        ? { previous_response_id: id, input: results }
        : { input: [...next.input, ...items, ...results] };
  }
};

async function messagesAgent(url, isStreamed) {
  const api = anthropic(url).messages;
  const messages = [{ role: 'user', content: 'Where are my orders?' }];
  for (;;) {
    const request = {
      model: 'm',
      max_tokens: 99,
      system: 'Be brief.',
      messages,
      tools: [{ ...LOOKUP, input_schema: PARAMETERS }],
    };
    const { content } = await (isStreamed ? api.stream(request).finalMessage() : api.create(request));
    const results = content
      .filter(({ type }) => type === 'tool_use')
      .map(({ id, input }) => ({
        type: 'tool_result',
        tool_use_id: id,
        content: [{ type: 'text', text: lookup(input) }],
      }));
    if (!results.length) return content.at(-1).text;
    messages.push({ role: 'assistant', content }, { role: 'user', content: results });
  }
}

/** Each asks where its orders are, runs `lookup` as often as it is told to, and returns the model's last words. */
export const AGENTS = {
  chat: chatAgent,
  responses: responsesAgent('whole'),
  'responses by previous_response_id': responsesAgent('previous'),
  'responses by item_reference': responsesAgent('references'),
  messages: messagesAgent,
};
