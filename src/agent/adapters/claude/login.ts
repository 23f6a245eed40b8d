// Which of the operator's credentials Claude Code will use, and how it reaches a Session.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { allowedEnvironment } from '../../../system/environment.ts';
import { readJsonFile } from '../../../system/files.ts';
import type { Credential } from '../failures.ts';

export type Login = Credential & {
  /** Why it cannot be used in the sandbox, and what can. */
  obstacle?: string;
  environment: Record<string, string>;
  secrets: string[];
  /** The variables that hold them. */
  secretNames: string[];
  /** The operator's choice, for a Session that cannot read it. */
  defaultModel?: string;
};

const SECRET_NAME = /^\w*(KEY|TOKEN|TOKEN_BEDROCK|SECRET|PASSWORD|PASSPHRASE|HEADERS)$/;
const OWN_VARIABLES =
  /^(ANTHROPIC_\w+|API_TIMEOUT_MS|MAX_THINKING_TOKENS|DISABLE_(TELEMETRY|ERROR_REPORTING|PROMPT_CACHING)|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(OAUTH_TOKEN|MAX_\w+|CLIENT_\w+|USE_(BEDROCK|VERTEX|FOUNDRY)|SKIP_\w+_AUTH|DISABLE_(NONESSENTIAL_TRAFFIC|EXPERIMENTAL_BETAS)))$/;

/** `variables` are passed only if that cloud is chosen. Any one of `keys` is enough without the operator's files. */
const CLOUDS = [
  {
    id: 'BEDROCK',
    name: 'Amazon Bedrock',
    variables: /^AWS_/,
    keys: ['AWS_BEARER_TOKEN_BEDROCK', 'AWS_ACCESS_KEY_ID'],
  },
  {
    id: 'VERTEX',
    name: 'Google Vertex AI',
    variables: /^(CLOUD_ML_REGION|VERTEX_|GCLOUD_|GOOGLE_(CLOUD|APPLICATION)_)/,
    keys: [],
  },
  {
    id: 'FOUNDRY',
    name: 'Microsoft Foundry',
    variables: /^AZURE_(CLIENT|TENANT)_/,
    keys: ['ANTHROPIC_FOUNDRY_API_KEY', 'ANTHROPIC_FOUNDRY_AUTH_TOKEN', 'AZURE_CLIENT_SECRET'],
  },
];

const Settings = z.object({
  env: z.record(z.string(), z.coerce.string()).optional(),
  apiKeyHelper: z.string().optional(),
  model: z.string().optional(),
});
const Tokens = z.object({ accessToken: z.string(), refreshToken: z.string().nullish() });
const Credentials = z.object({ claudeAiOauth: Tokens.nullish() });
const State = z.object({ primaryApiKey: z.string().nullish() });

export function operatorsConfigFolder(): string {
  return resolve(process.env.CLAUDE_CONFIG_DIR || join(homedir(), '.claude'));
}

/** Read anew for each Session, since the operator may have logged in again. */
export async function readLogin(isConfined: boolean): Promise<Login> {
  const folder = operatorsConfigFolder();
  const settings = await readIfThere(join(folder, 'settings.json'), Settings);
  // Claude Code's own files count as absent if they are damaged. An error would quote from them.
  const tokens = (await readIfThere(join(folder, '.credentials.json'), Credentials).catch(() => null))?.claudeAiOauth;
  const state = await readIfThere(join(process.env.CLAUDE_CONFIG_DIR || homedir(), '.claude.json'), State).catch(
    () => null,
  );

  const { CLAUDE_CONFIG_DIR, ...variables } = variablesFor(settings?.env ?? {});
  const { lent, ...credential } = choose(variables, settings?.apiKeyHelper, tokens?.accessToken, state?.primaryApiKey);
  const secrets = Object.entries({ ...settings?.env, ...variables, ...lent }).filter(([name]) =>
    SECRET_NAME.test(name),
  );
  const stored = [tokens?.accessToken, tokens?.refreshToken, state?.primaryApiKey];
  return {
    ...credential,
    environment: { ...variables, ...(isConfined ? lent : CLAUDE_CONFIG_DIR && { CLAUDE_CONFIG_DIR: folder }) },
    secrets: [...secrets.map(([, value]) => value), ...stored].filter((secret): secret is string => Boolean(secret)),
    secretNames: secrets.map(([name]) => name),
    defaultModel: settings?.model,
  };
}

/** The `env` of settings.json wins over the shell's, as in Claude Code. Other services' secrets are left out of it. */
function variablesFor(configured: Record<string, string>): Record<string, string> {
  const cloud = cloudIn({ ...process.env, ...configured });
  const own = cloud ? new RegExp(`${OWN_VARIABLES.source}|${cloud.variables.source}`) : OWN_VARIABLES;
  const wanted = Object.entries(configured).filter(([name]) => own.test(name) || !SECRET_NAME.test(name));
  const inherited = Object.entries(allowedEnvironment(own)).filter(([name]) => own.test(name));
  return Object.fromEntries([...inherited, ...wanted]);
}

function cloudIn(variables: NodeJS.ProcessEnv): (typeof CLOUDS)[number] | undefined {
  return CLOUDS.find(({ id }) => /^(1|true|yes|on)$/i.test(variables[`CLAUDE_CODE_USE_${id}`] ?? ''));
}

/** In Claude Code's own order. `lent` stands in for a file that the sandbox hides, and is never a refresh token. */
function choose(
  variables: Record<string, string>,
  helper?: string,
  accessToken?: string,
  consoleKey?: string | null,
): Credential & { obstacle?: string; lent?: Record<string, string> } {
  const cloud = cloudIn(variables);
  if (cloud) {
    const keys = [...cloud.keys, `CLAUDE_CODE_SKIP_${cloud.id}_AUTH`];
    const obstacle = `its ${cloud.name} login is in files that the sandbox hides. Set ${keys.join(' or ')}`;
    const credential = { name: `your ${cloud.name} account`, remedy: 'Check its credentials and region' };
    return keys.some((key) => variables[key]) ? credential : { ...credential, obstacle };
  }
  const key = ['ANTHROPIC_AUTH_TOKEN', 'ANTHROPIC_API_KEY'].find((name) => variables[name]);
  if (key) return { name: `the key in ${key}`, remedy: `Correct ${key}, or unset it to use your login` };
  if (helper) {
    const obstacle = 'its apiKeyHelper needs files that the sandbox hides. Set ANTHROPIC_API_KEY to what it prints';
    return { name: 'the key from your apiKeyHelper', remedy: 'Check what the helper prints', obstacle };
  }
  if (variables.CLAUDE_CODE_OAUTH_TOKEN) {
    const remedy = 'Make a new token with `claude setup-token`, and start Assay again with it';
    return { name: 'the Claude subscription in CLAUDE_CODE_OAUTH_TOKEN', remedy, isSubscription: true };
  }
  if (accessToken) {
    const remedy =
      'Run `claude` once to renew it, or `claude auth login`. `claude setup-token` makes one that lasts a year';
    return {
      name: 'your Claude subscription',
      remedy,
      isSubscription: true,
      lent: { CLAUDE_CODE_OAUTH_TOKEN: accessToken },
    };
  }
  const remedy = 'Run `claude auth login`, or set ANTHROPIC_API_KEY';
  if (consoleKey) return { name: 'your Claude Console login', remedy, lent: { ANTHROPIC_API_KEY: consoleKey } };
  return { name: 'any login that Claude Code finds by itself', remedy, obstacle: `it is not logged in. ${remedy}` };
}

async function readIfThere<T>(path: string, schema: z.ZodType<T>): Promise<T | null> {
  return existsSync(path) ? readJsonFile(path, "Claude Code's file", schema) : null;
}
