// Calls a tool that the agent leaves to its caller.
import { messageOf } from '../../system/errors.ts';
import { MAX_FILE_BYTES } from '../../system/files.ts';
import type { Row } from '../evidence.ts';
import type { BoxProcess } from './box.ts';
import type { Daemon } from './daemon.ts';
import { runToEnd } from './run-to-end.ts';

export type ToolResult = { result: string; isError: boolean; isRefusal: boolean };

const LIMIT_MS = 60_000;
const REFUSAL_STATUS = 2;

export function broken(result: string): ToolResult {
  return { result, isError: true, isRefusal: false };
}

export async function postToService(service: Daemon, path: string, input: Row): Promise<ToolResult> {
  const headers = { 'content-type': 'application/json' };
  try {
    const response = await service.request({
      method: 'POST',
      path,
      headers,
      body: JSON.stringify(input),
      signal: AbortSignal.timeout(LIMIT_MS),
    });
    let result = '';
    for await (const chunk of response.setEncoding('utf8')) {
      result += chunk;
      if (result.length > MAX_FILE_BYTES) return broken(`${service.launch.label} answered with more than 16 MiB`);
    }
    const status = response.statusCode ?? 500;
    const isRefusal = status >= 400 && status < 500;
    return { result, isError: status >= 300 && !isRefusal, isRefusal };
  } catch (error) {
    return broken(`${service.launch.label} gave no answer: ${messageOf(error)}`);
  }
}

export async function runCommand(starting: Promise<BoxProcess>, input: Row): Promise<ToolResult> {
  try {
    const { status, ending, stdout, output } = await runToEnd(await starting, `${JSON.stringify(input)}\n`, LIMIT_MS);
    if (stdout.length >= MAX_FILE_BYTES) return broken('the command printed more than 16 MiB');
    if (status === 0) return { result: stdout.trimEnd(), isError: false, isRefusal: false };
    if (status === REFUSAL_STATUS) return { result: stdout.trimEnd() || output, isError: false, isRefusal: true };
    return broken(`the command ${ending}\n${output}`.trim());
  } catch (error) {
    return broken(messageOf(error));
  }
}
