// What is taken from the operator's own Codex: the model, its provider and the credential that pays.
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { parse, type TomlError } from 'smol-toml';
import { z } from 'zod';
import { InputError, messageOf } from '../../../system/errors.ts';
import { validate } from '../../../system/files.ts';
import { textIfPresent } from '../operator-files.ts';

const KEPT_SETTINGS =
  /^(model(_(?!instructions_file|providers)\w+)?|service_tier|(openai|chatgpt)_base_url|forced_\w+)$/;

const Provider = z.looseObject({
  env_key: z.string().optional(),
  experimental_bearer_token: z.string().optional(),
  requires_openai_auth: z.boolean().optional(),
  http_headers: z.record(z.string(), z.string()).optional(),
  env_http_headers: z.record(z.string(), z.string()).optional(),
});
const Config = z.looseObject({
  model_provider: z.string().default('openai'),
  model_providers: z.record(z.string(), Provider).default({}),
  model_catalog_json: z.string().optional(),
  cli_auth_credentials_store: z.string().default('file'),
});

export type Operator = {
  folder: string;
  providerName: string;
  provider: z.infer<typeof Provider>;
  credentialStore: string;
  /** Its environment, with what Codex would add from its `.env` file. */
  variables: Record<string, string | undefined>;
  /** The part of its config.toml that chooses the model. */
  config: Record<string, unknown>;
  /** The files which that part names. */
  readable: string[];
};

export async function readOperator(): Promise<Operator> {
  const folder = resolve(process.env.CODEX_HOME || join(homedir(), '.codex'));
  const { model_providers, ...whole } = await readConfig(join(folder, 'config.toml'));
  const providerName = whole.model_provider;
  const provider = model_providers[providerName];
  const catalog = whole.model_catalog_json && resolve(folder, whole.model_catalog_json.replace(/^~(?=\/)/, homedir()));
  const added = Object.entries(parseEnv((await textIfPresent(join(folder, '.env'))) ?? ''));
  return {
    folder,
    providerName,
    credentialStore: whole.cli_auth_credentials_store,
    provider: provider ?? { requires_openai_auth: providerName === 'openai' },
    variables: { ...process.env, ...Object.fromEntries(added.filter(([name]) => !name.startsWith('CODEX_'))) },
    config: {
      ...Object.fromEntries(Object.entries(whole).filter(([key]) => KEPT_SETTINGS.test(key))),
      ...(provider && { model_providers: { [providerName]: provider } }),
      ...(catalog && { model_catalog_json: catalog }),
    },
    readable: catalog ? [catalog] : [],
  };
}

async function readConfig(path: string): Promise<z.infer<typeof Config>> {
  const text = (await textIfPresent(path)) ?? '';
  let config: unknown;
  try {
    config = parse(text);
  } catch (error) {
    // The rest of the message quotes the file, which may hold a key.
    throw new InputError(`${path}, line ${(error as TomlError).line}: ${messageOf(error).split('\n')[0]}`);
  }
  return validate(config, path, Config);
}
