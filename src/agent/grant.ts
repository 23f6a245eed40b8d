import type { Adapter } from './adapter.ts';

export type Ability = 'read' | 'write' | 'shell' | 'subagents' | 'skills' | 'planning' | 'web';

/** All that a Session may do, beside calling the tools of its own MCP server. */
export type Grant = {
  abilities: Ability[];
  /** Whether the watchdog forbids installers, local use of the device, and changes to Assay itself. */
  isWatched: boolean;
};

/** Null if the tool is granted. */
export function denialOf(
  tool: string,
  { abilities }: Grant,
  adapter: Pick<Adapter, 'tools' | 'mcpPrefix'>,
  mcpServer: string | null,
): string | null {
  const builtIn = [...new Set(abilities.flatMap((ability) => adapter.tools[ability]))];
  const prefix = mcpServer && adapter.mcpPrefix(mcpServer);
  // Another server's name may begin with ours and the separator.
  const isOurs = prefix && tool.startsWith(prefix) && !tool.slice(prefix.length).includes('__');
  if (isOurs || builtIn.includes(tool)) return null;
  const granted = [...builtIn, ...(prefix ? [`${prefix}*`] : [])];
  return `${tool} is not granted to this Session. It may use: ${granted.join(', ') || 'no tools'}.`;
}
