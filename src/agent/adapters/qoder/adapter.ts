// Qoder follows Claude Code in its flags, tools, hooks and stream. It cannot be pointed at a scripted model, so all
// that comes after logging in is taken from its documentation and is unverified.
import { readdir, readFile, realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, join, relative, resolve } from 'node:path';
import { allowedEnvironment } from '../../../system/environment.ts';
import { InputError } from '../../../system/errors.ts';
import type { Files } from '../../../system/folder.ts';
import { requireSystemTool } from '../../../system/setup/system-tools.ts';
import type { Adapter, Exit, Launch, Place, Setting } from '../../adapter.ts';
import type { AgentOutcome } from '../../outcome.ts';
import { type Client, outcomeOf } from '../claude/endings.ts';
import { Stream } from '../claude/stream.ts';
import { grantedTools, hookSettings, mcpConfig, TIME_LIMITS, toolbox } from '../claude/tools.ts';
import { transcriptsOf } from '../claude/transcripts.ts';

const TOKEN = 'QODER_PERSONAL_ACCESS_TOKEN';
const SETTINGS = 'qoder-settings.json';
const MCP_CONFIG = 'qoder-mcp.json';
const PLUGIN = 'assay';
/** Qoder lets a call through if its hook fails with any status but 2. */
const FAILING_CLOSED = ['/bin/sh', '-c', '"$@" || exit 2', 'gate'];

export const qoder: Adapter = {
  ...toolbox,
  async check({ isConfined }) {
    await requireSystemTool('qodercli');
    if (isConfined && !process.env[TOKEN])
      throw new InputError(`Qoder cannot run in the sandbox, which hides its login. Set ${TOKEN}`);
  },
  payer: async () => `${client().credential.name} (Assay's support for Qoder is unverified)`,
  launch,
  transcripts: { root, list: (place, conversation) => transcriptsOf(root(place), conversation) },
};

async function launch(setting: Setting): Promise<Launch> {
  const program = await requireSystemTool('qodercli');
  const stream = new Stream(client(), setting.conversation !== null);
  const hooks = {
    ...hookSettings([...FAILING_CLOSED, ...setting.gate.command]),
    hooksConfig: { enabled: true, disabled: [] },
  };
  const own = allowedEnvironment(/^QODER_(PERSONAL_ACCESS_TOKEN|MODEL)$/);
  return {
    command: [program, ...argumentsFor(setting)],
    environment: { ...own, ...TIME_LIMITS, QODER_CONFIG_DIR: configFolder(setting) },
    files: {
      [SETTINGS]: JSON.stringify({ ...hooks, general: { enableAutoUpdate: false } }),
      [MCP_CONFIG]: JSON.stringify(mcpConfig(setting)),
      ...(await pluginOf(setting.skills)),
    },
    // From npm it is a script, which needs the packages around it.
    readable: [(await realpath(program)).replace(/(\/node_modules)\/.*/, '$1')],
    secrets: own[TOKEN] ? [own[TOKEN]] : [],
    read: (line) => stream.read(line),
    conclude: (exit) => stream.conclude(exit) ?? failureToLogIn(exit),
  };
}

function argumentsFor(setting: Setting): string[] {
  const { home, isConfined, model, effort, conversation, skills } = setting;
  return [
    ...['--print', '--output-format=stream-json'],
    ...[`--setting-sources=${isConfined ? '' : 'user'}`, `--settings=${join(home, SETTINGS)}`],
    ...['--strict-mcp-config', `--mcp-config=${join(home, MCP_CONFIG)}`],
    ...['--permission-mode=dont_ask', `--tools=${grantedTools(setting)}`],
    ...(skills.length ? [`--plugin-dir=${join(home, PLUGIN)}`] : []),
    ...(model ? [`--model=${model}`] : []),
    ...(effort ? [`--reasoning-effort=${effort}`] : []),
    ...(conversation ? [`--resume=${conversation}`] : []),
  ];
}

/** It takes Skills only from a plugin's `skills` folder. */
async function pluginOf(skills: string[]): Promise<Files> {
  const files: Files = skills.length ? { [join(PLUGIN, 'hooks/hooks.json')]: '{"hooks":{}}' } : {};
  for (const skill of skills) {
    const entries = await readdir(skill, { recursive: true, withFileTypes: true });
    for (const path of entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name)))
      files[join(PLUGIN, 'skills', basename(skill), relative(skill, path))] = await readFile(path);
  }
  return files;
}

/** It logs in before its stream begins, and tells of a failure only on stderr. */
function failureToLogIn({ stderr }: Exit): AgentOutcome | null {
  const [message] = /Not logged in|fetch failed/.exec(stderr) ?? [];
  const error = message === 'fetch failed' ? 'server_error' : 'authentication_failed';
  return message ? outcomeOf({ message, error, status: null, hasHistory: false }, client()) : null;
}

function client(): Client {
  const credential = process.env[TOKEN]
    ? { name: `the token in ${TOKEN}`, remedy: `Correct ${TOKEN}` }
    : { name: 'your Qoder login', remedy: `Run \`qodercli login\`, or set ${TOKEN}`, isSubscription: true };
  return { name: 'Qoder', credential };
}

function configFolder({ home, isConfined }: Place): string {
  if (isConfined) return join(home, '.qoder');
  const { QODER_CONFIG_DIR, QODER_CLI_HOME, QODER_CONFIG_DIR_NAME } = process.env;
  return resolve(QODER_CONFIG_DIR || join(QODER_CLI_HOME || homedir(), QODER_CONFIG_DIR_NAME || '.qoder'));
}

function root(place: Place): string {
  return join(configFolder(place), 'projects');
}
