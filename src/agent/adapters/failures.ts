import type { AgentOutcome } from '../outcome.ts';

const OUT_OF_FUNDS = /usage.limit|spend(ing)? limit|insufficient.quota|exceeded your current quota|credit balance/i;

export type Credential = {
  name: string;
  /** What to do if it is rejected. */
  remedy: string;
  isSubscription?: boolean;
};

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

/** The cause and what to do about it, to follow the agent's name. */
export function explain(ending: AgentOutcome['ending'], cause: string, { name, remedy }: Credential): string {
  switch (ending) {
    case 'authentication':
    case 'login':
      return `cannot log in with ${name} (${cause}). ${remedy}`;
    case 'quota':
      return `has used up what ${name} allows (${cause}). Add credit, or wait for the limit to be reset`;
    case 'rate_limit':
      return `is rate-limited (${cause}). If this lasts, run fewer Agents at once`;
    case 'overload':
      return `finds its model overloaded (${cause}). If this lasts, choose another --model`;
    case 'unreachable':
      return `cannot reach its model (${cause}). Check the network and any proxy`;
    case 'unusable':
      return `cannot use its model (${cause}). Check --model and the address of the API`;
    default:
      return `cannot go on with its conversation (${cause}), and needs a new one`;
  }
}
