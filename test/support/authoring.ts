// A scripted author, who submits the files of the shop's example bundle.
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { registrySettings } from '../../src/harness/world/registries.ts';
import { packagePath } from '../../src/system/paths.ts';
import { claude } from './clis/claude.ts';
import { tempFolder } from './folders.ts';
import { type Script, type Seen, scriptModel } from './model-server.ts';
import { Sandbox } from './sandbox.ts';

const BUNDLE = packagePath('examples/bundles/shop');
/** Shared, so that the shop is built once for a file of tests. */
const CACHE = tempFolder();

export const RIGHT_MODEL = ['--model-script', packagePath('examples/models/shop/right.mjs')];
export const shopText = (path: string) => readFileSync(join(BUNDLE, path), 'utf8');
export const shopJson = (path: string) => JSON.parse(shopText(path));
export const CONTRACT = shopJson('contract.json');

export const call = (mcp: string, input: object = {}) => ({ mcp, input });
export const HANG = { hang: true } as const;

export function submissionOf(name: string, changes = {}) {
  const scenario = { ...shopJson(`scenarios/${name}.json`), ...changes };
  const sub_goals = shopJson('sub_goals.json')
    .sub_goals.filter((goal) => scenario.sub_goals.includes(goal.name))
    .map((goal) => ({ ...goal, check: shopText(`checks/${goal.name}.mjs`) }));
  return { scenario, sub_goals };
}

export const submit = (name: string, changes = {}) => call('submit_scenario', submissionOf(name, changes));

export const WRITE_WORLD = {
  bash: ['world.json', ...readdirSync(join(BUNDLE, 'world')).map((name) => `world/${name}`)]
    .map((path) => `mkdir -p bundle/world; cat > bundle/${path} <<'END'\n${shopText(path)}END`)
    .join('\n'),
};

export function shopMachine(parts: string[] = []) {
  const machine = new Sandbox();
  Object.assign(machine.env, registrySettings().environment, { ASSAY_CACHE_DIR: CACHE });
  cpSync(packagePath('examples/agents/shop'), join(machine.root, 'shop'), { recursive: true });
  for (const part of parts) cpSync(join(BUNDLE, part), join(machine.root, 'out/bundle', part), { recursive: true });
  return machine;
}

/** Each script is for one stage or, as "scenarios: USE CASE", for the writers of one use case. */
export async function scriptAuthors(scripts: Record<string, Script>, machine = shopMachine(), dialect = claude) {
  const seen: Record<string, Seen[]> = {};
  const route = (request: Seen) => {
    const stage = /# Your task: (\w+)/.exec(request.request)?.[1];
    const useCase = /Write one with the use_case \\"(.*?)\\"/.exec(request.request)?.[1];
    const name = useCase ? `${stage}: ${useCase}` : stage;
    seen[name] ??= [];
    const step = scripts[name]?.[seen[name].push(request) - 1] ?? { say: 'done' };
    return typeof step === 'function' ? step(request) : step;
  };
  // The scripted server is also the CLI's proxy, which npm must not take for its own.
  const { HTTPS_PROXY } = machine.env;
  const model = await scriptModel(dialect, machine, Array(500).fill(route));
  if (HTTPS_PROXY) machine.env.HTTPS_PROXY = HTTPS_PROXY;
  else machine.env.NO_PROXY = `${new URL(machine.env.npm_config_registry ?? 'https://registry.npmjs.org').hostname}`;
  const args = (command: string, ...more: string[]) => [
    ...['harness', command, '--path', 'shop', '--out', 'out', '--agent-cli', dialect.cli, '--model', dialect.model],
    ...more,
  ];
  return {
    machine,
    model,
    seen,
    args,
    run: (command: string, ...more: string[]) => machine.json(...args(command, ...more)),
    client: (...more: string[]) => machine.json('harness', ...more, '--out', 'out'),
    results: (name: string) => seen[name].slice(1).map(({ result }) => result),
    read: (path: string) => JSON.parse(readFileSync(join(machine.root, 'out', path), 'utf8')),
  };
}
