// How long an agent may take and how much it may say, and the faults for going past either.
import { messageOf } from '../../system/errors.ts';
import { Fault } from '../fault.ts';
import type { CallRequest } from './transport.ts';

export const MAX_REPLY_BYTES = 8 * 2 ** 20;
const EXCERPT_LENGTH = 400;

export function tooLarge(): Fault {
  return new Fault('agent', 'reply_too_large', "The agent's reply is larger than the limit of 8 MiB");
}

export function malformed(problem: string, reply: string): Fault {
  return new Fault('agent', 'reply_malformed', `The agent's reply ${problem}: ${excerpt(reply) || '(nothing)'}`);
}

export function excerpt(text: string): string {
  return text.length > EXCERPT_LENGTH ? `${text.slice(0, EXCERPT_LENGTH)}…` : text;
}

/** Stops waiting when the signal fires, whether or not the work heeds it. */
export async function unlessAborted<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  signal.throwIfAborted();
  let stop = (): void => {};
  const aborted = new Promise<never>((_, reject) => {
    stop = () => reject(signal.reason);
  });
  signal.addEventListener('abort', stop);
  try {
    return await Promise.race([aborted, work()]);
  } finally {
    signal.removeEventListener('abort', stop);
  }
}

/** Gives `work` a signal that fires with the call's, or with `late()` after `ms`. */
export async function within<T>(
  ms: number,
  outer: AbortSignal,
  late: () => Fault,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer.throwIfAborted();
  const inner = new AbortController();
  const stop = (): void => inner.abort(outer.reason);
  const timer = setTimeout(() => inner.abort(late()), ms);
  outer.addEventListener('abort', stop);
  try {
    return await unlessAborted(inner.signal, () => work(inner.signal));
  } finally {
    clearTimeout(timer);
    outer.removeEventListener('abort', stop);
  }
}

/** One wait for the agent. The user's and the tools' time is spent outside it, so it is never held against the agent. */
export function awaitAgent<T>(
  { turnTimeoutMs, signal }: CallRequest,
  work: (signal: AbortSignal) => Promise<T>,
  hint: () => string = () => '',
): Promise<T> {
  const late = (): Fault =>
    new Fault('agent', 'agent_timeout', `The agent did not finish its reply in ${turnTimeoutMs / 1_000} s${hint()}`);
  return within(turnTimeoutMs, signal, late, work);
}

/** For the errors of a connection. A Fault is already explained. */
export function lostAgent(error: unknown): never {
  if (error instanceof Fault) throw error;
  throw new Fault('agent', 'agent_disconnected', `The connection to the agent failed: ${messageOf(error)}`);
}
