import { join } from 'node:path';
import { writeFiles } from '../folders.ts';
import { type Dialect, type Machine, serverSentEvents } from '../model-server.ts';
import { putOnPath } from './pinned.ts';

const TOKENS = { input: 100, cacheRead: 30, cacheWrite: 7, output: 20 };
const USAGE = {
  input_tokens: 137,
  input_tokens_details: { cached_tokens: 30, cache_write_tokens: 7 },
  output_tokens: 20,
  output_tokens_details: { reasoning_tokens: 5 },
  total_tokens: 157,
};
const RUNNING = /(?:running with session ID |"session_id":)(\d+)/;

/** `provider` are more lines of the provider's table, and `top` come before it. */
export function configureCodex(
  { env }: Machine,
  url: string,
  { provider = 'env_key = "SCRIPTED_KEY"', top = '' } = {},
) {
  const config = `${top}
model_provider = "scripted"
chatgpt_base_url = "${url}/backend-api"

[model_providers.scripted]
name = "Scripted"
base_url = "${url}/v1"
request_max_retries = 0
${provider}
${provider.includes('stream_max_retries') ? '' : 'stream_max_retries = 0'}
`;
  writeFiles(join(env.HOME, '.codex'), { 'config.toml': config });
}

/** Its model is a bundled one, which calls tools from JavaScript ("code mode"). Others get plain functions. */
export const codex: Dialect = {
  cli: 'codex',
  model: 'gpt-5.6-sol',
  install(machine, url) {
    putOnPath(machine, 'codex');
    machine.env.SCRIPTED_KEY = 'made-up-key-for-codex';
    configureCodex(machine, url);
  },
  isModelRequest: (url) => url === '/v1/responses',

  resultIn({ input }, callId) {
    const at = input.findIndex((item) => item.call_id === callId && 'output' in item);
    if (at < 0) return '';
    const before = input.slice(0, at).findLast((item) => 'output' in item);
    const earlier = before && RUNNING.test(textOf(before.output)) ? this.resultIn({ input }, before.call_id) : '';
    const answers = input.slice(at).filter(({ type }) => type === 'agent_message');
    const texts = [input[at].output, ...answers.map(({ content }) => content)].map((parts) => textOf(parts, printed));
    return earlier + texts.join('\n');
  },

  // As a model is told to: it polls a command until it exits, and waits for a subagent.
  interject(body) {
    const last = body.input.findLast((item) => 'output' in item || item.role === 'user');
    if (!last?.call_id) return null;
    const text = textOf(last.output);
    const { name } = body.input.find(({ call_id }) => call_id === last.call_id);
    const running = RUNNING.exec(text)?.[1];
    if (running) return { tool: 'write_stdin', input: { session_id: Number(running), yield_time_ms: 300_000 } };
    if (!/^(spawn|wait)_agent$/.test(name) || !/^\{"(agent_id|task_name)"|"timed_out":true/.test(text)) return null;
    if (isCodeMode(body)) return { tool: 'collaboration.wait_agent', input: {} };
    const targets = [...JSON.stringify(body.input).matchAll(/agent_id\\":\\"([\w-]+)/g)].map(([, id]) => id).slice(-1);
    return { tool: 'multi_agent_v1.wait_agent', input: { targets } };
  },

  answer(move, callId, body) {
    if ('quota' in move)
      return refusal(429, { type: 'insufficient_quota', code: 'insufficient_quota', message: 'scripted' });
    if ('status' in move)
      return { ...refusal(move.status, move.error ?? { message: 'scripted' }), headers: move.headers };
    const response = { id: `resp_${callId}`, usage: USAGE };
    const events = [
      { type: 'response.created', response: { id: response.id } },
      { type: 'response.output_item.done', item: itemOf(move, callId, isCodeMode(body)) },
      'cut' in move
        ? {
            type: 'response.incomplete',
            response: { ...response, incomplete_details: { reason: 'max_output_tokens' } },
          }
        : { type: 'response.completed', response },
    ];
    return { status: 200, body: serverSentEvents(events), tokens: TOKENS };
  },
};

function refusal(status: number, error: object) {
  return { status, body: JSON.stringify({ error }), tokens: null };
}

function isCodeMode({ input, tools = input.flatMap((item) => item.tools ?? []) }) {
  return JSON.stringify(tools).includes('"name":"exec"');
}

/** A tool in a namespace is named `namespace.tool`. */
function itemOf(move, call_id: string, inCodeMode: boolean) {
  const call = (tool: string, input: unknown) => {
    const [name, namespace] = tool.split('.').reverse();
    if (inCodeMode && namespace !== 'collaboration') {
      const script = `text(await tools.${tool.replace('.', '__')}(${JSON.stringify(input)}))`;
      return { type: 'custom_tool_call', call_id, name: 'exec', input: script };
    }
    return { type: 'function_call', call_id, namespace, name, arguments: JSON.stringify(input) };
  };
  if ('bash' in move) return call('exec_command', { cmd: move.bash, yield_time_ms: move.timeoutMs });
  if ('mcp' in move) return call(`mcp__assay.${move.mcp.replaceAll('-', '_')}`, move.input);
  if ('tool' in move) return call(move.tool, move.input);
  if ('subagent' in move) {
    return inCodeMode
      ? call('collaboration.spawn_agent', { task_name: call_id, message: move.subagent })
      : call('multi_agent_v1.spawn_agent', { message: move.subagent });
  }
  const content = [{ type: 'output_text', text: move.say ?? 'and so on' }];
  return { type: 'message', id: `msg_${call_id}`, role: 'assistant', content };
}

function textOf(output, unwrap = (text: string) => text) {
  return typeof output === 'string' ? output : output.map(({ text = '' }) => unwrap(text)).join('\n');
}

/** A script shows a tool's result as JSON. */
function printed(text: string) {
  try {
    const { output, content } = JSON.parse(text);
    return output ?? textOf(content);
  } catch {
    return text;
  }
}
