// Codex runs with a CODEX_HOME of its own, so the operator's servers, hooks and sessions stay out of it.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { allowedEnvironment } from '../../../system/environment.ts';
import { Folder } from '../../../system/folder.ts';
import type { Adapter } from '../../adapter.ts';
import { linkLogin, linkSkills } from '../operator-files.ts';
import { checkVersion, findCodex } from './installation.ts';
import { chooseLogin } from './login.ts';
import { readOperator } from './operator.ts';
import { listRollouts } from './rollout.ts';
import { settingArguments } from './settings.ts';
import { streamReader } from './stream.ts';

const OWN_FOLDER = '.codex';
const OWN_VARIABLES = /^(CODEX_(CA_CERTIFICATE|OSS_\w+|REFRESH_TOKEN_URL_OVERRIDE)|OPENAI_(ORGANIZATION|PROJECT))$/;

/** Its hook is told a tool's namespace and name with nothing between. */
const within = (namespace: string, names: string[]): string[] => names.map((name) => namespace + name);

export const codex: Adapter = {
  async check({ isConfined }) {
    await checkVersion();
    await chooseLogin(await readOperator(), isConfined);
  },

  payer: async ({ isConfined }) => (await chooseLogin(await readOperator(), isConfined)).name,

  async launch(setting) {
    const { folder, home, isConfined, model, conversation, skills } = setting;
    const [{ program, readable }, operator] = await Promise.all([findCodex(), readOperator()]);
    const login = await chooseLogin(operator, isConfined);
    const own = await (await Folder.at(home)).inner(OWN_FOLDER);
    // An earlier Session may have left roles for subagents, which have settings of their own.
    await rm(join(own.path, 'agents'), { recursive: true, force: true });
    await linkSkills(skills, join(own.path, 'skills'));
    if (typeof login.auth === 'string') await linkLogin(login.auth, join(own.path, 'auth.json'));
    const files = {
      'config.toml': stringify(operator.config),
      ...(typeof login.auth === 'object' && { 'auth.json': JSON.stringify(login.auth) }),
      // What an Agent put in these would run past the gate.
      '.env': '',
      'hooks.json': '{}',
    };
    return {
      command: [
        ...[program, 'exec', '--json', '--skip-git-repo-check', '--ignore-rules'],
        // Without the second, it passes over the gate and says nothing.
        ...['--dangerously-bypass-approvals-and-sandbox', '--dangerously-bypass-hook-trust'],
        // A resumed conversation would otherwise go on in the folder where it began.
        `--cd=${folder}`,
        ...(model ? [`--model=${model}`] : []),
        ...settingArguments(setting, Object.keys(login.variables)),
        ...(conversation ? ['resume', conversation] : []),
        '-',
      ],
      environment: { ...allowedEnvironment(OWN_VARIABLES), ...login.variables, CODEX_HOME: own.path },
      files: Object.fromEntries(Object.entries(files).map(([path, contents]) => [join(OWN_FOLDER, path), contents])),
      readable: [...readable, ...operator.readable],
      secrets: login.secrets,
      ...streamReader(conversation, login),
    };
  },

  tools: {
    read: ['view_image'],
    write: ['apply_patch'],
    shell: ['Bash'],
    subagents: [
      ...['spawn_agent', 'list_agent_models'],
      ...within('multi_agent_v1', ['wait_agent', 'send_input', 'resume_agent', 'close_agent']),
      ...within('collaboration', ['spawn_agent', 'wait_agent', 'send_message', 'followup_task']),
      ...within('collaboration', ['interrupt_agent', 'list_agents']),
    ],
    skills: [],
    planning: ['update_plan'],
    web: within('web', ['run']),
  },
  mcpPrefix: (server) => `mcp__${server}__`,
  commandIn: (tool, { command }) => (tool === 'Bash' ? { text: String(command) } : null),
  // It takes an `allow` that comes without an input for a failure of the hook.
  amend: (_tool, input) => input,

  transcripts: {
    root: ({ home }) => join(home, OWN_FOLDER, 'sessions'),
    list: ({ home }, conversation) => listRollouts(join(home, OWN_FOLDER, 'sessions'), conversation),
  },
};
