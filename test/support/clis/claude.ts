import { dirname } from 'node:path';
import { packagePath } from '../../../src/system/paths.ts';
import { type Dialect, serverSentEvents } from '../model-server.ts';

const CLAUDE = packagePath(`node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`);
const TOKENS = { input: 100, cacheRead: 30, cacheWrite: 7, output: 20 };
const ERRORS = { 401: 'authentication_error', 429: 'rate_limit_error', 529: 'overloaded_error' };
const LOW_CREDIT = {
  status: 400,
  error: { type: 'invalid_request_error', message: 'Your credit balance is too low to access the Anthropic API.' },
};

export const claude: Dialect = {
  cli: 'claude',
  model: 'claude-sonnet-4-5',
  install({ env }, url) {
    Object.assign(env, {
      PATH: `${dirname(CLAUDE)}:${env.PATH}`,
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: 'made-up-key-for-claude',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      DISABLE_TELEMETRY: '1',
      // Whatever else it tries, such as renewing a login, goes no further than the scripted server.
      HTTPS_PROXY: url,
    });
  },
  isModelRequest: (url) => /^\/v1\/messages(\?|$)/.test(url),
  resultIn({ messages }, callId) {
    const blocks = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
    const result = blocks.find((block) => block.tool_use_id === callId)?.content ?? '';
    const whole = typeof result === 'string' ? result : result.map(({ text }) => text).join('\n');
    return whole.replace(/\s*<system-reminder>.*?<\/system-reminder>/gs, '');
  },
  answer(move, callId, body) {
    if ('bash' in move)
      return anthropicAnswer({ tool: 'Bash', input: { command: move.bash, timeout: move.timeoutMs } }, callId, body);
    if ('mcp' in move) return anthropicAnswer({ tool: `mcp__assay__${move.mcp}`, input: move.input }, callId, body);
    if ('subagent' in move) {
      const input = { description: 'A part of the work', prompt: move.subagent, subagent_type: 'general-purpose' };
      return anthropicAnswer({ tool: 'Agent', input }, callId, body);
    }
    return anthropicAnswer('quota' in move ? LOW_CREDIT : move, callId, body);
  },
};

/** For `say`, `cut`, `tool` and `status`. */
export function anthropicAnswer(move, callId: string, { model }) {
  if ('status' in move) {
    const error = move.error ?? { type: ERRORS[move.status], message: 'scripted' };
    return { status: move.status, headers: move.headers, body: JSON.stringify({ type: 'error', error }), tokens: null };
  }
  const [content_block, delta] = move.tool
    ? [
        { type: 'tool_use', id: callId, name: move.tool, input: {} },
        { type: 'input_json_delta', partial_json: JSON.stringify(move.input) },
      ]
    : [
        { type: 'text', text: '' },
        { type: 'text_delta', text: move.say ?? 'and so on' },
      ];
  const usage = {
    input_tokens: TOKENS.input,
    cache_read_input_tokens: TOKENS.cacheRead,
    cache_creation_input_tokens: TOKENS.cacheWrite,
    output_tokens: 1,
  };
  const stop_reason = move.tool ? 'tool_use' : move.cut ? 'max_tokens' : 'end_turn';
  const events = [
    {
      type: 'message_start',
      message: { id: `msg_${callId}`, type: 'message', role: 'assistant', model, content: [], usage },
    },
    { type: 'content_block_start', index: 0, content_block },
    { type: 'content_block_delta', index: 0, delta },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason }, usage: { output_tokens: TOKENS.output } },
    { type: 'message_stop' },
  ];
  return { status: 200, body: serverSentEvents(events), tokens: TOKENS };
}
