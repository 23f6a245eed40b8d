// The operator's accounts. They come from Assay's own environment, and never from a bundle.
import { InputError } from '../../system/errors.ts';
import type { Provider } from './routes.ts';

export type Account = {
  /** What a route's path is added to. */
  base: string;
  /** Headers that the agent's own may replace, and those that they may not. */
  defaults: Record<string, string>;
  credentials: Record<string, string>;
};

export const KEY_NAMES: Record<Provider, string> = { anthropic: 'ANTHROPIC_API_KEY', openai: 'OPENAI_API_KEY' };

const JSON_BODY = { 'content-type': 'application/json' };

/** Null if there is no key. The variables mean what they do to the makers' own clients. */
export function accountWith(provider: Provider): Account | null {
  return provider === 'openai' ? openaiAccount() : anthropicAccount();
}

function openaiAccount(): Account | null {
  const [key, organization, project] = ['OPENAI_API_KEY', 'OPENAI_ORG_ID', 'OPENAI_PROJECT_ID'].map(setting);
  if (!key) return null;
  return {
    base: addressIn('OPENAI_BASE_URL', 'https://api.openai.com/v1').href,
    defaults: JSON_BODY,
    credentials: {
      authorization: `Bearer ${key}`,
      ...(organization && { 'openai-organization': organization }),
      ...(project && { 'openai-project': project }),
    },
  };
}

function anthropicAccount(): Account | null {
  const [key, token] = ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN'].map(setting);
  if (!key && !token) return null;
  const base = addressIn('ANTHROPIC_BASE_URL', 'https://api.anthropic.com');
  // Some clients take this address with /v1, and some without.
  base.pathname = base.pathname.replace(/(\/v1)?\/?$/, '/v1');
  return {
    base: base.href,
    defaults: { ...JSON_BODY, 'anthropic-version': '2023-06-01' },
    credentials: { ...(key && { 'x-api-key': key }), ...(token && { authorization: `Bearer ${token}` }) },
  };
}

function addressIn(name: string, makers: string): URL {
  const address = setting(name) || makers;
  if (/^https?:\/\//.test(address) && URL.canParse(address)) return new URL(address);
  throw new InputError(`${name} must be an http:// or https:// address`);
}

function setting(name: string): string {
  return process.env[name]?.trim() ?? '';
}
