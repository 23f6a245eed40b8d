// Finds the credential of the one provider that Pi is to use, in Pi's own order.
import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../../../system/errors.ts';
import { runGuarded } from '../../../system/guardian.ts';
import { type Login, secretsAmong } from '../operator-files.ts';
import { type Operator, readPiFile } from './operator.ts';

const KEY_VARIABLE = 'ASSAY_PI_KEY';
/** `$NAME`, `${NAME}`, or an escaped `$` or `!`. */
const REFERENCE = /\$(?:\{(\w+)\}|([A-Za-z_]\w*)|([$!]))/g;

/** The built-in providers whose key is not in `<PROVIDER>_API_KEY`, or that need more than a key. */
const PROVIDER_VARIABLES: [RegExp, RegExp][] = [
  [/^anthropic$/, /^ANTHROPIC_(API_KEY|O?AUTH_TOKEN)$/],
  [/^google$/, /^GEMINI_API_KEY$/],
  [/^google-vertex$/, /^(GOOGLE_(CLOUD_\w+|APPLICATION_CREDENTIALS)|GCLOUD_PROJECT)$/],
  [/^amazon-bedrock$/, /^AWS_/],
  [/^azure$/, /^AZURE_OPENAI_/],
  [/^cloudflare-/, /^CLOUDFLARE_(API_KEY|ACCOUNT_ID|GATEWAY_ID)$/],
  [/^github-copilot$/, /^COPILOT_GITHUB_TOKEN$/],
  [/^huggingface$/, /^HF_TOKEN$/],
  [/^vercel-ai-gateway$/, /^AI_GATEWAY_API_KEY$/],
  [/^moonshotai/, /^MOONSHOT_API_KEY$/],
  [/^kimi-coding$/, /^KIMI_API_KEY$/],
  [/^opencode/, /^OPENCODE_API_KEY$/],
  [/^qwen-token-plan/, /^QWEN_TOKEN_PLAN_\w*API_KEY$/],
];

const Stored = z.looseObject({
  type: z.string(),
  key: z.string().optional(),
  env: z.record(z.string(), z.string()).optional(),
  access: z.string().default(''),
  refresh: z.string().default(''),
});

export async function chooseLogin(operator: Operator, isConfined: boolean): Promise<Login> {
  const login = await mainLogin(operator, isConfined);
  // Its headers, say, may name variables too.
  const { apiKey: _, ...provider } = operator.provider ?? {};
  const named = [...JSON.stringify(provider).matchAll(REFERENCE)].map(([, braced, bare]) => braced ?? bare);
  const variables = { ...variablesWhere((name) => named.includes(name)), ...login.variables };
  const secrets = [...login.secrets, ...secretsAmong({ ...operator.provider?.headers, ...variables })];
  return { ...login, variables, secrets };
}

async function mainLogin({ folder, providerName, provider }: Operator, isConfined: boolean): Promise<Login> {
  const path = join(folder, 'auth.json');
  const stored = (await readPiFile(path, z.object({ [providerName]: Stored.optional() })))[providerName];
  const remedy = `Run \`pi auth login ${providerName}\``;
  if (stored?.type === 'oauth') {
    // Pi renews a token shortly before it expires, which it must not try here.
    const borrowed = { ...stored, refresh: '', expires: Number.MAX_SAFE_INTEGER };
    return {
      name: `the ${providerName} subscription in ${path}`,
      remedy: isConfined
        ? `A login cannot be renewed in the sandbox: run \`pi auth check --provider ${providerName}\`, or log in again`
        : remedy,
      isSubscription: true,
      variables: {},
      secrets: [stored.access, stored.refresh],
      auth: isConfined ? { [providerName]: borrowed } : path,
    };
  }

  const ambient = variablesWhere((name) => belongsTo(providerName, name));
  const written = stored?.key ?? provider?.apiKey;
  if (written) {
    const file = stored?.key ? path : join(folder, 'models.json');
    const payer = `the key of ${providerName} in ${/^\$\{?(\w+)\}?$/.exec(written)?.[1] ?? file}`;
    const key = await resolveKey(written, { ...process.env, ...stored?.env });
    if (!key) throw new InputError(`Pi cannot get ${payer}. Set it, or correct ${file}`);
    const settings = Object.entries(ambient).filter(([name]) => !/KEY|TOKEN/.test(name));
    return {
      name: payer,
      remedy: 'Replace it with a valid key',
      variables: { ...Object.fromEntries(settings), [KEY_VARIABLE]: key },
      secrets: secretsAmong(stored?.env ?? {}),
      auth: { [providerName]: { type: 'api_key', key: `$${KEY_VARIABLE}`, env: stored?.env } },
    };
  }

  // A token goes before a key.
  const names = Object.keys(ambient).sort();
  const source = names.find((name) => /TOKEN/.test(name)) ?? names.find((name) => /KEY/.test(name)) ?? names[0];
  const isKeyless = /^(amazon-bedrock|google-vertex)$/.test(providerName) || (!source && provider !== undefined);
  if (!source && !isKeyless)
    throw new InputError(`Pi has no login or key for the provider "${providerName}". ${remedy}, or check --model`);
  return {
    name: isKeyless ? `what Pi's provider "${providerName}" is set up with` : `the key in ${source}`,
    remedy: isKeyless ? 'Check its credentials' : `Set ${source} to a valid key`,
    variables: ambient,
    secrets: secretsAmong(stored?.env ?? {}),
    auth: stored ? { [providerName]: stored } : {},
  };
}

/** A command is run here, since a secret manager cannot be reached from the sandbox. */
async function resolveKey(written: string, variables: NodeJS.ProcessEnv): Promise<string> {
  if (written.startsWith('!')) return (await runGuarded('sh', ['-c', written.slice(1)]).catch(() => '')).trim();
  return written.replace(REFERENCE, (_, braced, bare, escaped) => escaped ?? variables[braced ?? bare] ?? '');
}

function belongsTo(providerName: string, variable: string): boolean {
  const [, names] = PROVIDER_VARIABLES.find(([providers]) => providers.test(providerName)) ?? [];
  return names?.test(variable) ?? variable === `${providerName.toUpperCase().replaceAll('-', '_')}_API_KEY`;
}

function variablesWhere(isWanted: (name: string) => boolean): Record<string, string> {
  const wanted = Object.entries(process.env).filter(([name, value]) => value && isWanted(name));
  return Object.fromEntries(wanted) as Record<string, string>;
}
