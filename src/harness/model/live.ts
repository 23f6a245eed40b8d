// Passes requests on to the operator's provider, with the operator's key.

import { setMaxListeners } from 'node:events';
import type { Dispatcher } from 'undici';
import type { Tokens } from '../../agent/adapter.ts';
import { messageOf } from '../../system/errors.ts';
import { Secrets } from '../../system/secrets.ts';
import { isRow } from '../evidence.ts';
import { Fault } from '../fault.ts';
import { cleanJson } from './clean.ts';
import { openaiChat } from './openai-chat.ts';
import { accountWith, KEY_NAMES } from './providers.ts';
import { relayStream } from './relay.ts';
import { CHAT } from './routes.ts';
import { type Answer, errorAnswer, type ModelRequest, type Source } from './source.ts';

export type LiveOptions = { signal: AbortSignal; onBilled(model: string, tokens: Tokens): void };

const DEFAULT_MODELS = { anthropic: 'anthropic/claude-sonnet-5-5', openai: 'openai/gpt-5.4' };
const PASSED_ON = ['anthropic-version', 'anthropic-beta', 'openai-beta'];
const PASSED_BACK = ['retry-after', 'retry-after-ms', 'x-should-retry'];
const MAX_SILENCE_MS = 600_000;
/** Generous, so that a budget errs towards stopping early. */
const BYTES_PER_TOKEN = 3;

export function hasKey(): boolean {
  return Boolean(accountWith('anthropic') ?? accountWith('openai'));
}

/** Any number of trials may share it, and so share its connections. */
export function live({ signal, onBilled }: LiveOptions): Source {
  const accounts = { anthropic: accountWith('anthropic'), openai: accountWith('openai') };
  const secrets = new Secrets();
  // Every request in flight listens to it.
  setMaxListeners(0, signal);
  let connections: Promise<Dispatcher> | undefined;

  function bill({ route, body, bytes }: ModelRequest, response: unknown, isWhole: boolean): void {
    if (route.isLookup || route.path === '/moderations') return;
    const stated = isRow(response) ? (route.api ?? openaiChat).tokensOf(response) : null;
    const tokens = stated ?? { input: tokensIn(bytes.length), output: 0, cacheRead: 0, cacheWrite: 0 };
    if (route.api && !(stated && isWhole))
      tokens.output = Math.max(tokens.output, tokensIn(JSON.stringify(response).length));
    // The provider's name for the model is the one that has a price; the agent's may be an alias.
    onBilled(String((isRow(response) && response.model) || body.model), tokens);
  }

  async function answerOf(request: ModelRequest, response: Dispatcher.ResponseData): Promise<Answer> {
    const { statusCode: status, headers } = response;
    const { api, provider } = request.route;
    if (status === 200 && api && String(headers['content-type']).includes('text/event-stream')) {
      const { body, closing, trouble } = await relayStream(response.body, api, request, secrets);
      bill(request, body, !trouble);
      return trouble ? errorAnswer(502, 'model_failed', trouble) : { status, body, closing };
    }
    const text = await response.body.text();
    if (status >= 300 && status < 400)
      return errorAnswer(
        400,
        'redirected',
        `The provider redirects (${status}), and Assay does not follow with a key.`,
      );
    // The provider's own words quote part of the key.
    if (status === 401)
      return errorAnswer(401, 'key_refused', `The provider refused the key in ${KEY_NAMES[provider]}.`);
    const body = cleanJson(text, secrets);
    const isAnswer = isRow(body) && !body.error && (!api || api.isResponse(body));
    if (status < 300 && isAnswer) {
      bill(request, body, true);
      return { status: 200, body };
    }
    const failed = errorAnswer(status < 300 ? 502 : status, 'model_failed', secrets.redact(text).slice(0, 500));
    return {
      ...failed,
      ...(isRow(body) && body.error ? { body } : {}),
      headers: picked(headers, PASSED_BACK, secrets),
    };
  }

  return {
    defaultModel: () => DEFAULT_MODELS[accounts.openai && !accounts.anthropic ? 'openai' : 'anthropic'],
    async answer(request) {
      const { provider, method, path } = request.route;
      const account = accounts[provider];
      if (!account)
        throw new Fault(
          'model',
          'no_key',
          `The ${request.speaker} needs a model, but ${KEY_NAMES[provider]} is not set.`,
        );
      const url = new URL(account.base);
      const [pathname, query] = path.split('?');
      connections ??= connect();
      try {
        const response = await (await connections).request({
          origin: url.origin,
          path: url.pathname.replace(/\/$/, '') + pathname + (url.search || (query ? `?${query}` : '')),
          method,
          headers: {
            ...account.defaults,
            ...picked(request.headers ?? {}, PASSED_ON, secrets),
            ...account.credentials,
          },
          body: method === 'GET' ? null : askingForUsage(request),
          // An agent that hangs up does not end the request, since its end says what it cost.
          signal,
        });
        return await answerOf(request, response);
      } catch (error) {
        if (signal.aborted) throw new Fault('model', 'model_failed', 'The run was stopped before the model answered.');
        return errorAnswer(502, 'model_failed', secrets.redact(`No answer from ${url.host}: ${messageOf(error)}`));
      }
    },
  };
}

/** It goes by HTTPS_PROXY, HTTP_PROXY and NO_PROXY, and follows no redirect. */
async function connect(): Promise<Dispatcher> {
  // It is CommonJS, and in the bundle has only a default export.
  const { default: undici } = await import('undici');
  return new undici.EnvHttpProxyAgent({ headersTimeout: MAX_SILENCE_MS, bodyTimeout: MAX_SILENCE_MS });
}

function askingForUsage({ route, body, bytes }: ModelRequest): Buffer | string {
  if (route !== CHAT || body.stream !== true) return bytes;
  return JSON.stringify({ ...body, stream_options: { ...(body.stream_options ?? {}), include_usage: true } });
}

function picked(headers: Record<string, unknown>, names: string[], secrets: Secrets): Record<string, string> {
  const present = names.filter((name) => headers[name]);
  return Object.fromEntries(present.map((name) => [name, secrets.redact(String(headers[name]))]));
}

function tokensIn(bytes: number): number {
  return Math.ceil(bytes / BYTES_PER_TOKEN);
}
