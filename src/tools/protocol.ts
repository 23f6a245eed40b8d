// Shared with the client, which must start fast, so this imports nothing.
export const URL_VARIABLE = 'ASSAY_RUNTIME_URL';
export const TOKEN_VARIABLE = 'ASSAY_RUNTIME_TOKEN';
export const ROUTE = '/v1/gateway/execute';

/** What the client prints, and its exit status. */
export type Reply = { exit_code: number; stdout: string; stderr: string };

export type Failure = { code: string; message: string; nextAction: string; issues?: object[] };

/** Exit status 2 can be repaired by the Agent; 75 cannot. */
export function failureReply(exitCode: 2 | 75, { code, message, nextAction, issues = [] }: Failure): Reply {
  const error = { code, message, next_action: nextAction };
  const body = { ok: false, repairable: exitCode === 2, error, issues, recovery: [{ instruction: nextAction }] };
  return { exit_code: exitCode, stdout: '', stderr: `${JSON.stringify(body)}\n` };
}
