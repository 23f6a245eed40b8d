// Assay's settings for Codex. They are arguments, which outrank every file that the Agent can write.
import { shellWord } from '../../../system/shell-word.ts';
import { A_WEEK_S, type Setting } from '../../adapter.ts';

/** Codex's name for the first hook in its arguments. A config.toml could switch it off by that name. */
const GATE_NAME = '/<session-flags>/config.toml:pre_tool_use:0:0';

// Codex hands control back to the model after 30 seconds at most, also if they passed while it was stopped.
const POLLING =
  'A command that is reported as still running has not failed. Do not start it again or end your turn: ' +
  'poll it with write_stdin, with no chars and a long yield_time_ms, until it exits. Wait for a running script likewise.';

const UNWANTED_FEATURES = [
  // Text that is typed into a terminal passes no hook.
  'unified_exec_tty',
  // With no network, it would try for ever.
  'unbounded_connection_retries',
  // It writes the environment, keys included, into a file.
  'shell_snapshot',
  // These reach the operator's account, or act by themselves.
  ...['apps', 'plugins', 'tool_suggest', 'image_generation', 'browser_use', 'computer_use', 'goals', 'memories'],
  ...['skill_mcp_dependency_install', 'daemon_auto_start', 'sleep_tool'],
];

/** `credentials` are the variables to keep from its commands. */
export function settingArguments({ gate, mcp, effort, abilities }: Setting, credentials: string[]): string[] {
  const hook = {
    type: 'command',
    command: gate.command.map(shellWord).join(' '),
    timeout: A_WEEK_S,
    onFailure: 'block',
  };
  const settings = {
    hooks: { PreToolUse: [{ matcher: '*', hooks: [hook] }], state: { [GATE_NAME]: { enabled: true } } },
    features: {
      ...Object.fromEntries(UNWANTED_FEATURES.map((feature) => [feature, false])),
      hooks: true,
      code_mode: { default_exec_yield_time_ms: A_WEEK_S * 1_000 },
    },
    web_search: abilities.includes('web') ? 'live' : 'disabled',
    agents: { enabled: abilities.includes('subagents') },
    skills: { include_instructions: abilities.includes('skills'), bundled: { enabled: false } },
    tools: {
      update_plan: { enabled: abilities.includes('planning') },
      experimental_request_user_input: { enabled: false },
    },
    ...(mcp && { mcp_servers: { [mcp.name]: serverSettings(mcp) } }),
    ...(effort && { model_reasoning_effort: effort }),
    developer_instructions: POLLING,
    background_terminal_max_timeout: A_WEEK_S * 1_000,
    // A login shell would replace the PATH.
    allow_login_shell: false,
    shell_environment_policy: { ignore_default_excludes: true, exclude: credentials },
    check_for_update_on_startup: false,
    analytics: { enabled: false },
  };
  return Object.entries(settings).map(([key, value]) => `--config=${key}=${inlineToml(value)}`);
}

function serverSettings({ command: [command, ...args], variables }: NonNullable<Setting['mcp']>): object {
  return { command, args, env_vars: variables, required: true, startup_timeout_sec: 60, tool_timeout_sec: A_WEEK_S };
}

function inlineToml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(inlineToml).join(',')}]`;
  if (typeof value !== 'object') return JSON.stringify(value);
  const pairs = Object.entries(value ?? {}).map(([key, each]) => `${JSON.stringify(key)}=${inlineToml(each)}`);
  return `{${pairs.join(',')}}`;
}
