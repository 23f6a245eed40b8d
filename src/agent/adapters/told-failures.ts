// For agents that tell why a request failed only in words.
import type { AgentOutcome } from '../outcome.ts';
import { endingOf } from './failures.ts';

/** The credential that pays. `remedy` says what to do when it is refused. */
export type Credential = { payer: string; isSubscription: boolean; remedy: string };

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
  failure: { status: number | null; message: string; hasHistory: boolean },
  { payer, isSubscription, remedy }: Credential,
): AgentOutcome {
  const ending = endingOf({ ...failure, isSubscription });
  const advice: Partial<Record<AgentOutcome['ending'], string>> = {
    authentication: `It used ${payer}. ${remedy}`,
    login: `It used ${payer}. ${remedy}`,
    quota: `It used ${payer}. Add credit, or wait until the limit is reset`,
    rate_limit: 'If this lasts, run fewer Agents at once',
    overload: 'If this lasts, choose another --model',
    unreachable: "If this lasts, check the network, the proxy settings and the provider's address",
    unusable: `Check --model, --effort and ${cli}'s own settings`,
    crashed: 'It needs a new conversation',
  };
  const cause = failure.message.slice(0, 1_000).replace(/\.$/, '');
  return { ending, detail: `${cli} cannot use its model: ${cause}. ${advice[ending]}` };
}
