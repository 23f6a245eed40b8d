import { z } from 'zod';
import { allowedEnvironment } from '../../../system/environment.ts';
import { requireSystemTool } from '../../../system/setup/system-tools.ts';
import type { Adapter } from '../../adapter.ts';
import type { AgentOutcome } from '../../outcome.ts';
import { endingOf } from '../failures.ts';

const TOOLS = 'Bash,Read,Write,Edit,Glob,Grep';
const OWN_SETTINGS =
  /^(ANTHROPIC_\w+|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(OAUTH_TOKEN|MAX_\w+|DISABLE_\w+)|DISABLE_TELEMETRY)$/;

const Line = z.union([
  z.object({ type: z.literal('system'), subtype: z.literal('init'), session_id: z.string() }),
  z.object({
    type: z.literal('result'),
    is_error: z.boolean(),
    result: z.string(),
    api_error_status: z.number().nullish(),
  }),
]);

export const claude: Adapter = {
  check: async () => void (await requireSystemTool('claude')),
  payer: async () => null,
  async launch({ model, conversation }) {
    const program = await requireSystemTool('claude');
    let outcome: AgentOutcome | null = null;
    return {
      command: [
        ...[program, '--print', '--output-format=stream-json', '--verbose', '--strict-mcp-config'],
        ...[`--tools=${TOOLS}`, `--allowedTools=${TOOLS}`],
        ...(model ? [`--model=${model}`] : []),
        ...(conversation ? [`--resume=${conversation}`] : []),
      ],
      environment: { ...allowedEnvironment(OWN_SETTINGS), DISABLE_AUTOUPDATER: '1' },
      readable: [program],
      secrets: [],
      read(raw) {
        const line = Line.safeParse(raw).data;
        if (line?.type === 'system') return [{ type: 'started', conversation: line.session_id }];
        if (!line) return [];
        const failure = { status: line.api_error_status ?? null, message: line.result, isSubscription: false };
        outcome = {
          ending: line.is_error ? endingOf({ ...failure, hasHistory: true }) : 'finished',
          detail: line.result,
        };
        return [];
      },
      conclude: () => outcome,
    };
  },
  tools: {
    read: ['Read', 'Glob', 'Grep'],
    write: ['Write', 'Edit'],
    shell: ['Bash'],
    subagents: [],
    skills: [],
    planning: [],
    web: [],
  },
  mcpPrefix: (server) => `mcp__${server}__`,
  commandIn: (tool, { command }) => (tool === 'Bash' ? { text: String(command) } : null),
};
