// What is taken from the operator's own Pi: the model and its provider.
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { allowedEnvironment } from '../../../system/environment.ts';
import { InputError } from '../../../system/errors.ts';
import { parseJson } from '../../../system/files.ts';
import { makeScratchFolder, spawnGuarded } from '../../../system/guardian.ts';
import { textIfPresent } from '../operator-files.ts';
import { findPi } from './installation.ts';

const KEPT_SETTINGS = /^(retry|compaction|transport|\w+TimeoutMs|httpProxy|\w*[tT]hinking(Levels?|Budgets))$/;

const Settings = z.looseObject({ defaultProvider: z.string().optional(), defaultModel: z.string().optional() });
const Provider = z.looseObject({ apiKey: z.string().optional(), headers: z.record(z.string(), z.string()).optional() });
const Models = z.object({ providers: z.record(z.string(), Provider).default({}) });
const State = z.object({
  command: z.literal('get_state'),
  data: z.object({ model: z.object({ provider: z.string(), id: z.string() }) }),
});

export type Operator = {
  folder: string;
  model: string;
  providerName: string;
  /** Its entry in models.json. */
  provider: z.infer<typeof Provider> | undefined;
  settings: Record<string, unknown>;
};

export async function readOperator(chosen: string | null): Promise<Operator> {
  const folder = resolve((process.env.PI_CODING_AGENT_DIR || '~/.pi/agent').replace(/^~(?=\/)/, homedir()));
  const settings = await readPiFile(join(folder, 'settings.json'), Settings);
  const { providers } = await readPiFile(join(folder, 'models.json'), Models);
  const { defaultProvider, defaultModel } = settings;
  const named = chosen ?? (defaultProvider && defaultModel ? `${defaultProvider}/${defaultModel}` : null);
  const [providerName = '', ...rest] = (named?.includes('/') ? named : await askPi(named, folder)).split('/');
  return {
    folder,
    model: rest.join('/'),
    providerName,
    provider: providers[providerName],
    settings: Object.fromEntries(Object.entries(settings).filter(([key]) => KEPT_SETTINGS.test(key))),
  };
}

/** Pi allows line comments and trailing commas. */
export async function readPiFile<T>(path: string, schema: z.ZodType<T>): Promise<T> {
  const text = ((await textIfPresent(path)) || '{}')
    .replace(/("(?:[^"\\]|\\.)*")|\/\/.*/g, '$1')
    .replace(/("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])/g, '$1');
  return parseJson(text, path, schema);
}

/** Its choice depends on which keys there are, so it is shown them all. It has no prompt and calls no model. */
async function askPi(model: string | null, folder: string): Promise<string> {
  const [program = '', ...args] = [
    ...(await findPi()).command,
    ...['--mode', 'rpc', '--offline', '--no-session', '--no-extensions', '--no-skills', '--no-approve'],
    ...['--agent-dir', folder, ...(model ? ['--model', model] : [])],
  ];
  const env = allowedEnvironment(/_(KEY|TOKEN)$|^(AWS|AZURE|GOOGLE|CLOUDFLARE)_/);
  const options = { env, cwd: makeScratchFolder(), input: '{"type":"get_state"}\n', timeout: 60_000 };
  const { stdout, stderr } = await spawnGuarded(program, args, options).subprocess;
  const answer = stdout.split('\n').find((line) => line.includes('"get_state"'));
  const found = State.safeParse(JSON.parse(answer ?? '{}')).data?.data.model;
  if (found && found.provider !== 'unknown') return `${found.provider}/${found.id}`;
  const cause = stderr.trim().replace(/\.$/, '') || 'it has no login or key';
  throw new InputError(
    `Pi has no model to use: ${cause}. Log in with \`pi auth login PROVIDER\`, and give --model PROVIDER/MODEL`,
  );
}
