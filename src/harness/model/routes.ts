// The requests that Assay passes on. There are no others, since each is made with the operator's key.
import { anthropicMessages } from './anthropic-messages.ts';
import type { Api } from './api.ts';
import { openaiChat } from './openai-chat.ts';
import { openaiResponses } from './openai-responses.ts';

export type Provider = 'openai' | 'anthropic';

export type Route = {
  provider: Provider;
  method: 'GET' | 'POST';
  /** As it follows /v1. */
  path: string;
  /** Only for a conversation. */
  api?: Api;
  /** It only looks something up: it costs nothing, and an agent may well do without the answer. */
  isLookup?: boolean;
};

export const CHAT: Route = { provider: 'openai', method: 'POST', path: '/chat/completions', api: openaiChat };
export const MESSAGES: Route = { provider: 'anthropic', method: 'POST', path: '/messages', api: anthropicMessages };

const POSTS: Route[] = [
  CHAT,
  MESSAGES,
  { provider: 'openai', method: 'POST', path: '/responses', api: openaiResponses },
  { provider: 'openai', method: 'POST', path: '/embeddings' },
  { provider: 'openai', method: 'POST', path: '/moderations' },
  { provider: 'openai', method: 'POST', path: '/responses/input_tokens', isLookup: true },
  { provider: 'anthropic', method: 'POST', path: '/messages/count_tokens', isLookup: true },
];
const MODELS = /\/models(\/\w[\w.:-]*)?$/;
const PAGING = /^(limit|after_id|before_id)=[\w.:-]+$/;

/** Whatever stands before the route in `url`, such as /v1 or /openai/v1, is ignored. */
export function routeOf(method: string, url: string, isAnthropicClient: boolean): Route | undefined {
  const [whole = '', query = ''] = url.split('?', 2);
  const path = whole.endsWith('/') ? whole.slice(0, -1) : whole;
  if (method === 'POST') return POSTS.find((route) => path.endsWith(route.path));
  const models = method === 'GET' && MODELS.exec(path)?.[0];
  if (!models) return undefined;
  const paging = query.split('&').filter((parameter) => PAGING.test(parameter));
  const provider = isAnthropicClient ? 'anthropic' : 'openai';
  return { provider, method, path: paging.length ? `${models}?${paging.join('&')}` : models, isLookup: true };
}

export function nameOf({ provider, path }: Route): string {
  return provider + path;
}

export function apiNamed(name: string): Api | undefined {
  return POSTS.find((route) => nameOf(route) === name)?.api;
}
