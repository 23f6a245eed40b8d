// For agents that tell why a request failed only in words.
import type { AgentOutcome } from '../outcome.ts';
import { type ApiFailure, type Credential, endingOf, explain } from './failures.ts';

const STATED_STATUS = /^(?:[^{]*?(?:status:? |\())?([45]\d\d)\b/;
const IMPLIED_STATUSES: [RegExp, number | null][] = [
  [/quota exceeded|out of credits|spend cap/i, 402],
  [/rate.?limit|too many requests/i, 429],
  [/overloaded|high demand|at capacity|server.?error|api_error|service.?unavailable/i, 503],
  [/connection|disconnected|fetch failed|error sending request|time(d )?out|terminated|websocket/i, null],
  [/could not be refreshed|refresh failed|token (is |has )?(expired|invalid)|unauthorized|api key/i, 401],
];

export function statusIn(message: string): number | null {
  const stated = STATED_STATUS.exec(message);
  if (stated) return Number(stated[1]);
  const [, implied = 400] = IMPLIED_STATUSES.find(([pattern]) => pattern.test(message)) ?? [];
  return implied;
}

export function outcomeOfFailure(
  cli: string,
  failure: Omit<ApiFailure, 'isSubscription'>,
  credential: Credential,
): AgentOutcome {
  const ending = endingOf({ ...failure, isSubscription: credential.isSubscription ?? false });
  return { ending, detail: `${cli} ${explain(ending, failure.message.slice(0, 1_000), credential)}` };
}
