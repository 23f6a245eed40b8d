import { z } from 'zod';
import { allowedEnvironment } from '../system/environment.ts';
import { requireSystemTool } from '../system/setup/system-tools.ts';
import type { Adapter, AgentEvent } from './adapter.ts';
import type { AgentOutcome } from './outcome.ts';

const TOOLS = 'Bash,Read,Write,Edit,Glob,Grep';
const OWN_SETTINGS =
  /^(ANTHROPIC_\w+|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(OAUTH_TOKEN|MAX_\w+|TMPDIR)|(HTTPS?|NO)_PROXY|(https?|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+|DISABLE_TELEMETRY|CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC)$/;
const A_DAY_MS = String(24 * 3_600_000);

const Count = z.number().catch(0);
const MessageUsage = z.object({
  input_tokens: Count,
  output_tokens: Count,
  cache_read_input_tokens: Count,
  cache_creation_input_tokens: Count,
});
const ModelUsage = z.object({
  inputTokens: Count,
  outputTokens: Count,
  cacheReadInputTokens: Count,
  cacheCreationInputTokens: Count,
});

const Result = z.object({
  type: z.literal('result'),
  is_error: z.boolean(),
  result: z.string().catch(''),
  terminal_reason: z.string().nullish(),
  api_error_status: z.number().nullish(),
  // `usage` leaves out subagents, and `modelUsage` counts earlier invocations again.
  model_usage_since_last_result: z.record(z.string(), ModelUsage).nullish(),
  usage: MessageUsage.nullish(),
});

const Line = z.union([
  z.object({ type: z.literal('system'), subtype: z.literal('init'), session_id: z.string() }),
  z.object({ type: z.literal('system'), subtype: z.literal('api_retry'), error_status: z.number().nullish() }),
  z.object({
    type: z.literal('assistant'),
    error: z.string().nullish(),
    message: z.object({ id: z.string(), usage: MessageUsage }),
  }),
  Result,
]);

export const claude: Adapter = {
  locate: () => requireSystemTool('claude'),

  arguments: ({ model, conversation }) => [
    ...['--print', '--output-format=stream-json', '--verbose', '--strict-mcp-config'],
    ...[`--tools=${TOOLS}`, `--allowedTools=${TOOLS}`],
    ...(model ? [`--model=${model}`] : []),
    ...(conversation ? [`--resume=${conversation}`] : []),
  ],

  environment: () => ({
    ...allowedEnvironment(OWN_SETTINGS),
    DISABLE_AUTOUPDATER: '1',
    // By default a command is moved to the background after two minutes, and a measurement can take longer.
    BASH_DEFAULT_TIMEOUT_MS: A_DAY_MS,
    BASH_MAX_TIMEOUT_MS: A_DAY_MS,
    CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1',
  }),

  reader({ conversation }) {
    let hasHistory = conversation !== null;
    let settled = 0;
    /** Counts in the stream are provisional, but they are all there is if the process is killed. */
    const provisional = new Map<string, number>();
    let lastError: string | null = null;
    let authenticationRetries = 0;
    const tokens = (): AgentEvent => ({ type: 'tokens', total: settled + total([...provisional.values()]) });

    return (raw) => {
      const line = Line.safeParse(raw).data;
      if (!line) return [];
      if (line.type === 'assistant') {
        lastError = line.error ?? null;
        hasHistory ||= !lastError;
        authenticationRetries = 0;
        provisional.set(line.message.id, total(Object.values(line.message.usage)));
        return [tokens()];
      }
      if (line.type === 'result') {
        const usages = line.model_usage_since_last_result
          ? Object.values(line.model_usage_since_last_result)
          : [line.usage ?? {}];
        settled += total(usages.flatMap((usage): number[] => Object.values(usage)));
        provisional.clear();
        return [tokens(), { type: 'outcome', outcome: outcomeOf(line, lastError, hasHistory) }];
      }
      if (line.subtype === 'init') return [{ type: 'started', conversation: line.session_id }];
      // The first retry may renew an expired login. Left alone, it would go on for three minutes.
      if (line.error_status !== 401 || ++authenticationRetries < 2) return [];
      return [{ type: 'outcome', outcome: refusal('the API answered 401') }];
    };
  },
};

// `subtype` says "success" even after an error.
function outcomeOf(
  { is_error, result, terminal_reason, api_error_status }: z.infer<typeof Result>,
  error: string | null,
  hasHistory: boolean,
): AgentOutcome {
  if (!is_error || error === 'max_output_tokens') return { ending: 'finished', detail: result };
  const status = api_error_status ?? 0;
  if (error === 'authentication_failed' || error === 'billing_error' || [401, 402, 403, 404].includes(status))
    return refusal(result);
  const isOurRequestAtFault = status === 400 || status === 413;
  // Starting afresh cures a bad conversation. It does not cure a spending limit, which is also a 400.
  if (isOurRequestAtFault && !hasHistory) return refusal(result);
  if (terminal_reason !== 'api_error' || isOurRequestAtFault) return { ending: 'crashed', detail: result };
  return { ending: 'unavailable', detail: `Claude Code cannot reach its model: ${result}` };
}

function refusal(cause: string): AgentOutcome {
  return {
    ending: 'refused',
    detail: `Claude Code cannot use its model (${cause}). Check its login or ANTHROPIC_API_KEY, and --model`,
  };
}

function total(counts: number[]): number {
  return counts.reduce((sum, count) => sum + count, 0);
}
