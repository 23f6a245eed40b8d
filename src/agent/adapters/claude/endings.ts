// Tells from Claude Code's last words why it gave up, and what to do about it.
import type { AgentOutcome } from '../../outcome.ts';
import { type Credential, endingOf, explain } from '../failures.ts';

export type Client = { name: string; credential: Credential };

export type Failure = {
  message: string;
  /** Claude Code's name for the API error that ended the Agent's own turn, if one did. */
  error: string | null;
  status: number | null;
  /** Set while the plan's limit is reached. */
  limit?: { resetsAt?: number | null } | null;
  hasHistory: boolean;
};

/** For errors that it finds by itself, or whose status misleads. */
const STATUS_OF_ERROR: Record<string, number> = {
  authentication_failed: 401,
  billing_error: 402,
  model_not_found: 404,
};
const REGAINED_AT = /regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC/;

export function outcomeOf(failure: Failure, client: Client): AgentOutcome {
  const ending = kindOf(failure, client.credential);
  const detail = `${client.name} ${explain(ending, failure.message, client.credential)}`;
  const retryAfterMs = resetTimeOf(failure) - Date.now();
  return ending === 'quota' && retryAfterMs > 0 ? { ending, detail, retryAfterMs } : { ending, detail };
}

function kindOf(
  { message, error, status, limit, hasHistory }: Failure,
  credential: Credential,
): AgentOutcome['ending'] {
  if (error === 'rate_limit') return limit ? 'quota' : 'rate_limit';
  const known = STATUS_OF_ERROR[error ?? ''] ?? status;
  if (known === null && error !== 'server_error') return 'crashed';
  // A cloud's temporary credentials expire too, and can be renewed while the run waits.
  const isSubscription = credential.isSubscription || /expired/i.test(message);
  return endingOf({ status: known, message, isSubscription, hasHistory });
}

/** NaN if it is not told. */
function resetTimeOf({ limit, message }: Failure): number {
  const [, day, time] = REGAINED_AT.exec(message) ?? [];
  return limit?.resetsAt ? limit.resetsAt * 1000 : Date.parse(`${day}T${time}Z`);
}
