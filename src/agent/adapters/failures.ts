import type { AgentOutcome } from '../outcome.ts';

const OUT_OF_FUNDS = /usage.limit|spend(ing)? limit|insufficient.quota|exceeded your current quota|credit balance/i;

export type ApiFailure = {
  /** Null if no answer came. */
  status: number | null;
  message: string;
  /** Whether a subscription's login pays, rather than a key. */
  isSubscription: boolean;
  /** Whether the model has answered in this conversation before. */
  hasHistory: boolean;
};

/** What it means that an agent has given up on its model. */
export function endingOf({ status, message, isSubscription, hasHistory }: ApiFailure): AgentOutcome['ending'] {
  if (status === 402 || OUT_OF_FUNDS.test(message)) return 'quota';
  if (status === 401) return isSubscription ? 'login' : 'authentication';
  if (status === 403) return 'authentication';
  if (status === 429) return 'rate_limit';
  if (status === null || status === 408) return 'unreachable';
  if (status >= 500) return 'overload';
  // Starting afresh cures a bad conversation, unless it is fresh already.
  return hasHistory && status !== 404 ? 'crashed' : 'unusable';
}
