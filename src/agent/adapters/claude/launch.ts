import { join } from 'node:path';
import type { Files } from '../../../system/folder.ts';
import { requireSystemTool } from '../../../system/setup/system-tools.ts';
import type { Launch, Setting } from '../../adapter.ts';
import { type Login, readLogin } from './login.ts';
import { Stream } from './stream.ts';
import { receiveTelemetry } from './telemetry.ts';
import { A_WEEK_MS, grantedTools, hookSettings, mcpConfig, TIME_LIMITS } from './tools.ts';

const SETTINGS = 'claude-settings.json';
const MCP_CONFIG = 'claude-mcp.json';
const SHELL_PRELUDE = 'claude-shell.sh';

const FIXED_VARIABLES = {
  ...TIME_LIMITS,
  CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT: String(A_WEEK_MS),
  CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1',
  // Either would skip the hook.
  CLAUDE_CODE_SIMPLE: '0',
  CLAUDE_CODE_SAFE_MODE: '0',
  // Otherwise an error can make it change to an older model.
  CLAUDE_CODE_NO_MODEL_FALLBACK: '1',
  CLAUDE_CODE_DISABLE_AUTO_MEMORY: '1',
  CLAUDE_CODE_DISABLE_BUNDLED_SKILLS: '1',
  DISABLE_AUTOUPDATER: '1',
};

export async function launch(setting: Setting): Promise<Launch> {
  const [program, login] = await Promise.all([requireSystemTool('claude'), readLogin(setting.isConfined)]);
  const stream = new Stream({ name: 'Claude Code', credential: login }, setting.conversation !== null);
  const telemetry = await receiveTelemetry({ ...process.env, ...login.environment });
  const variables = {
    ...FIXED_VARIABLES,
    ...telemetry.environment,
    CLAUDE_ENV_FILE: join(setting.home, SHELL_PRELUDE),
  };
  return {
    command: [program, ...argumentsFor(setting, login)],
    environment: { ...login.environment, ...variables },
    files: filesFor(setting, login, variables),
    readable: [program],
    secrets: login.secrets,
    read: (line) => stream.read(line),
    listen: (hear) => telemetry.onResponse((model, tokens) => hear(stream.bill.exact(model, tokens))),
    close: telemetry.close,
    conclude: (exit) => stream.conclude(exit),
  };
}

function argumentsFor(setting: Setting, login: Login): string[] {
  const { home, isConfined, effort, conversation, skills } = setting;
  const model = setting.model ?? (isConfined && !login.environment.ANTHROPIC_MODEL && login.defaultModel);
  return [
    ...['--print', '--output-format=stream-json', '--verbose', '--forward-subagent-text'],
    // No settings are read from where the Agent writes.
    ...[`--setting-sources=${isConfined ? '' : 'user'}`, `--settings=${join(home, SETTINGS)}`],
    ...['--strict-mcp-config', `--mcp-config=${join(home, MCP_CONFIG)}`],
    // No tool is allowed beforehand, so that a call which the hook has not seen is denied.
    ...['--permission-mode=dontAsk', `--tools=${grantedTools(setting)}`],
    ...skills.map((folder) => `--plugin-dir=${folder}`),
    ...(model ? [`--model=${model}`] : []),
    ...(effort ? [`--effort=${effort}`] : []),
    // The operator may have logged in to another account, because the first one's quota was used up.
    ...(conversation ? [`--resume=${conversation}`, '--allow-account-switch'] : []),
  ];
}

function filesFor(setting: Setting, login: Login, variables: Record<string, string>): Files {
  // Here `env` wins over the operator's settings. A Skill's own commands would not pass the hook.
  const settings = { ...hookSettings(setting.gate.command), env: variables, disableSkillShellExecution: true };
  return {
    [SETTINGS]: JSON.stringify(settings),
    [MCP_CONFIG]: JSON.stringify(mcpConfig(setting)),
    [SHELL_PRELUDE]: login.secretNames.map((name) => `unset ${name}\n`).join(''),
    // It is read in place of ~/.claude.json, whose `env` is obeyed whatever the sources of settings are.
    ...(setting.isConfined && { '.claude/.config.json': '{}' }),
  };
}
