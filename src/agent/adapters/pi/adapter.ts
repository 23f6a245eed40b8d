// Pi runs with a configuration folder of its own, so the operator's servers, extensions and sessions stay out of it.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { allowedEnvironment } from '../../../system/environment.ts';
import { Folder } from '../../../system/folder.ts';
import { packagePath } from '../../../system/paths.ts';
import { A_WEEK_S, type Adapter, type Place, type Setting } from '../../adapter.ts';
import { type Login, linkLogin, textIfPresent } from '../operator-files.ts';
import { findPi } from './installation.ts';
import { chooseLogin } from './login.ts';
import { type Operator, readOperator } from './operator.ts';
import { streamReader } from './stream.ts';

const OWN_FOLDER = '.pi/agent';

const TOOLS = {
  read: ['read', 'ls', 'grep', 'find'],
  write: ['write', 'edit'],
  shell: ['bash'],
  subagents: [],
  skills: [],
  planning: [],
  web: [],
};

export const pi: Adapter = {
  async check({ model, isConfined }) {
    await findPi();
    await chooseLogin(await readOperator(model), isConfined);
  },

  payer: async ({ model, isConfined }) => (await chooseLogin(await readOperator(model), isConfined)).name,

  async launch(setting) {
    const { home, isConfined, model, effort, conversation, skills, abilities, gate } = setting;
    const [{ command, readable }, operator] = await Promise.all([findPi(), readOperator(model)]);
    const login = await chooseLogin(operator, isConfined);
    if (typeof login.auth === 'string') await linkLogin(login.auth, join(home, OWN_FOLDER, 'auth.json'));
    // Where it keeps the programs that it has downloaded for `grep` and `find`.
    const helpers = join(operator.folder, 'bin');
    return {
      command: [
        ...[...command, '--print', '--mode', 'json', '--offline', '--no-approve', '--no-prompt-templates'],
        ...['--no-extensions', '--extension', packagePath('dist/pi-gate.js'), '--extension', 'builtin:mcp'],
        ...['--tools', Object.values(TOOLS).flat().join(',') + (setting.mcp ? ',mcp__*' : '')],
        ...['--no-skills', ...(abilities.includes('skills') ? skills : []).flatMap((skill) => ['--skill', skill])],
        ...['--provider', operator.providerName, '--model', operator.model, ...(effort ? ['--thinking', effort] : [])],
        ...['--session-dir', sessionsIn(setting), ...(conversation ? await resuming(setting, conversation) : [])],
      ],
      environment: {
        ...allowedEnvironment(/^PI_(CACHE_RETENTION|PACKAGE_DIR)$/),
        ...login.variables,
        PATH: `${process.env.PATH}:${helpers}`,
        PI_CODING_AGENT_DIR: join(home, OWN_FOLDER),
        PI_TELEMETRY: '0',
        ASSAY_GATE_COMMAND: JSON.stringify(gate.command),
      },
      files: await configuration(setting, operator, login),
      readable: [...readable, helpers],
      secrets: login.secrets,
      ...streamReader(operator.model, conversation !== null, login),
    };
  },

  tools: TOOLS,
  mcpPrefix: (server) => `mcp__${server}__`,
  commandIn: (tool, { command }) => (tool === 'bash' ? { text: String(command) } : null),
  // A timeout goes on counting while the Agent is stopped.
  amend: (tool, { timeout: _, ...input }) => (tool === 'bash' ? input : null),

  transcripts: { root: sessionsIn, list: listSessions },
};

async function configuration({ mcp }: Setting, operator: Operator, login: Login): Promise<Record<string, string>> {
  const { apiKey: _, ...provider } = operator.provider ?? {};
  const [command, ...args] = mcp?.command ?? [];
  const env = Object.fromEntries(mcp?.variables.map((name) => [name, `$${name}`]) ?? []);
  const files = {
    'settings.json': {
      ...operator.settings,
      // These requests would cost money that its events do not show.
      cacheWarming: 'off',
      shellCommandPrefix: `unset ${Object.keys(login.variables).join(' ')}`,
    },
    'models.json': { providers: Object.keys(provider).length ? { [operator.providerName]: provider } : {} },
    'models-store.json': JSON.parse((await textIfPresent(join(operator.folder, 'models-store.json'))) ?? '{}'),
    'mcp.json': {
      mcpServers: mcp ? { [mcp.name]: { command, args, env, exposure: 'direct', timeout: A_WEEK_S } } : {},
    },
    ...(typeof login.auth === 'object' && { 'auth.json': login.auth }),
  };
  return Object.fromEntries(
    Object.entries(files).map(([name, value]) => [join(OWN_FOLDER, name), JSON.stringify(value)]),
  );
}

function sessionsIn({ home }: Place): string {
  return join(home, OWN_FOLDER, 'sessions');
}

async function listSessions(place: Place, conversation: string): Promise<string[]> {
  const names = await readdir(sessionsIn(place));
  return names.filter((name) => name.endsWith(`_${conversation}.jsonl`));
}

/** Pi goes on in the folder where a conversation began, unless it forks it. It refuses to fork one that is missing. */
async function resuming(place: Place, conversation: string): Promise<string[]> {
  const [name] = await listSessions(place, conversation);
  const path = name && join(sessionsIn(place), name);
  const home = await Folder.at(place.home);
  const beginning = path ? await home.reading(path, (file) => file.read()).catch(() => null) : null;
  const isHere = beginning?.buffer
    .toString()
    .split('\n')[0]
    ?.includes(`"cwd":${JSON.stringify(place.folder)}`);
  return [isHere ? '--session' : '--fork', path ?? conversation];
}
