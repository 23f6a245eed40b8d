// Chooses the one credential that Codex is given.
import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../../../system/errors.ts';
import { parseJson } from '../../../system/files.ts';
import { type Login, secretsAmong, textIfPresent } from '../operator-files.ts';
import type { Operator } from './operator.ts';

const Stored = z.looseObject({
  auth_mode: z.string().nullish(),
  OPENAI_API_KEY: z.string().nullish(),
  personal_access_token: z.string().nullish(),
  tokens: z
    .object({
      id_token: z.string(),
      access_token: z.string(),
      refresh_token: z.string(),
      account_id: z.string().nullish(),
    })
    .nullish(),
});

export async function chooseLogin(operator: Operator, isConfined: boolean): Promise<Login> {
  const { provider, providerName } = operator;
  const login = await mainLogin(operator, isConfined);
  const inHeaders = Object.values(provider.env_http_headers ?? {});
  const isWanted = (name: string): boolean =>
    inHeaders.includes(name) || (providerName === 'amazon-bedrock' && name.startsWith('AWS_'));
  const more = Object.fromEntries(Object.entries(operator.variables).filter(([name]) => isWanted(name)));
  const variables = { ...(more as Record<string, string>), ...login.variables };
  const secrets = [...login.secrets, ...secretsAmong({ ...provider.http_headers, ...variables })];
  return { ...login, variables, secrets };
}

/** In Codex's own order. It ignores OPENAI_API_KEY, which is taken here only if there is nothing else. */
async function mainLogin(operator: Operator, isConfined: boolean): Promise<Login> {
  const { folder, provider, providerName, variables } = operator;
  const fromVariable = (name: string, givenAs = name): Login | null => {
    const key = variables[name];
    return key ? keyLogin(`the key in ${name}`, `Set ${name} to a valid key`, givenAs, key) : null;
  };
  if (provider.env_key) {
    const login = fromVariable(provider.env_key);
    if (login) return login;
    throw new InputError(`Codex's provider "${providerName}" needs a key. Set ${provider.env_key}`);
  }
  if (provider.experimental_bearer_token || !provider.requires_openai_auth) {
    return {
      name: `what Codex's provider "${providerName}" is set up with`,
      remedy: `Check the provider in ${join(folder, 'config.toml')}`,
      variables: {},
      secrets: [provider.experimental_bearer_token ?? ''],
      auth: {},
    };
  }
  const login =
    fromVariable('CODEX_API_KEY') ??
    fromVariable('CODEX_ACCESS_TOKEN') ??
    (await storedLogin(join(folder, 'auth.json'), isConfined)) ??
    (isInKeyring(operator) ? null : fromVariable('OPENAI_API_KEY', 'CODEX_API_KEY'));
  if (login) return login;
  const first = isInKeyring(operator)
    ? `Assay cannot use a login in the system's keyring. Put cli_auth_credentials_store = "file" in ${join(folder, 'config.toml')}`
    : 'Codex is not logged in';
  throw new InputError(`${first}. Run \`codex login\`, or set CODEX_API_KEY`);
}

async function storedLogin(path: string, isConfined: boolean): Promise<Login | null> {
  const stored = parseJson((await textIfPresent(path)) ?? '{}', path, Stored);
  const { auth_mode: mode, OPENAI_API_KEY: key, personal_access_token: token, tokens } = stored;
  const remedy = 'Run `codex login` again';
  if (key && (mode ?? 'apikey') === 'apikey') return keyLogin(`the API key in ${path}`, remedy, 'CODEX_API_KEY', key);
  if (token) return keyLogin(`the access token in ${path}`, remedy, 'CODEX_ACCESS_TOKEN', token);
  if (!tokens) return null;
  // In this mode Codex takes the tokens to be somebody else's to renew.
  const borrowed = {
    auth_mode: 'chatgptAuthTokens',
    tokens: { ...tokens, refresh_token: '' },
    last_refresh: new Date().toISOString(),
  };
  return {
    name: `the ChatGPT subscription in ${path}`,
    remedy: isConfined
      ? 'A login cannot be renewed in the sandbox: run `codex` once yourself, or `codex login`'
      : remedy,
    isSubscription: true,
    variables: {},
    secrets: [tokens.access_token, tokens.id_token, tokens.refresh_token, key ?? ''],
    auth: isConfined ? borrowed : path,
  };
}

function isInKeyring({ credentialStore }: Operator): boolean {
  return credentialStore === 'keyring' || credentialStore === 'auto';
}

function keyLogin(name: string, remedy: string, variable: string, key: string): Login {
  return { name, remedy, variables: { [variable]: key }, secrets: [key], auth: {} };
}
