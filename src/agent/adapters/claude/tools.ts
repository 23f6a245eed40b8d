// Claude Code's tools, and how they are held to a grant. Qoder has the same ones.
import { A_WEEK_S, type Adapter, type Setting } from '../../adapter.ts';

export const A_WEEK_MS = A_WEEK_S * 1_000;
const CALLS_THE_TOOL_RUNTIME = /\b(sandbox\.py|plugin\.py|assay\.sh)\b/;

export const TIME_LIMITS = {
  BASH_DEFAULT_TIMEOUT_MS: String(A_WEEK_MS),
  BASH_MAX_TIMEOUT_MS: String(A_WEEK_MS),
  MCP_TOOL_TIMEOUT: String(A_WEEK_MS),
};

export const toolbox = {
  tools: {
    read: ['Read', 'Glob', 'Grep'],
    write: ['Write', 'Edit', 'NotebookEdit'],
    shell: ['Bash'],
    subagents: ['Agent'],
    skills: ['Skill'],
    planning: ['TodoWrite', 'TaskCreate', 'TaskGet', 'TaskList', 'TaskUpdate'],
    web: ['WebFetch', 'WebSearch'],
  },
  mcpPrefix: (server) => `mcp__${server}__`,
  commandIn: (tool, { command }) => (tool === 'Bash' && typeof command === 'string' ? { text: command } : null),
  amend(tool, { run_in_background: _, ...input }) {
    const mayBeStopped = tool === 'Bash' && CALLS_THE_TOOL_RUNTIME.test(String(input.command));
    return mayBeStopped ? { ...input, timeout: A_WEEK_MS } : null;
  },
} satisfies Pick<Adapter, 'tools' | 'mcpPrefix' | 'commandIn' | 'amend'>;

export function grantedTools({ abilities }: Setting): string {
  return abilities.flatMap((ability) => toolbox.tools[ability]).join(',');
}

/** With `args` there is no shell, and so nothing to quote. */
export function hookSettings([command, ...args]: string[]): object {
  const hook = { type: 'command', command, args, timeout: A_WEEK_S, onFailure: 'block' };
  return { disableAllHooks: false, hooks: { PreToolUse: [{ matcher: '*', hooks: [hook] }] } };
}

export function mcpConfig({ mcp }: Setting): object {
  if (!mcp) return { mcpServers: {} };
  const [command, ...args] = mcp.command;
  const env = Object.fromEntries(mcp.variables.map((name) => [name, `\${${name}}`]));
  return { mcpServers: { [mcp.name]: { command, args, env, timeout: A_WEEK_MS } } };
}
