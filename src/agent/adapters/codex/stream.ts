// Follows one invocation of Codex. Its stdout tells how it began and ended, and its rollouts all the rest.
import { z } from 'zod';
import type { Launch } from '../../adapter.ts';
import type { AgentOutcome } from '../../outcome.ts';
import type { Credential } from '../failures.ts';
import { outcomeOfFailure, statusIn } from '../told-failures.ts';
import { rolloutReader } from './rollout.ts';

// An item of type `error` is only a warning.
const Line = z.discriminatedUnion('type', [
  z.object({ type: z.literal('thread.started'), thread_id: z.string() }),
  z.object({
    type: z.literal('item.completed'),
    item: z.object({ type: z.literal('agent_message'), text: z.string() }),
  }),
  z.object({ type: z.literal('error'), message: z.string() }),
  z.object({ type: z.literal('turn.completed') }),
  z.object({ type: z.literal('turn.failed'), error: z.object({ message: z.string() }) }),
]);

type Reader = Pick<Launch, 'read' | 'readTranscript' | 'conclude'>;

export function streamReader(resumed: string | null, credential: Credential): Reader {
  let conversation = resumed;
  let hasHistory = resumed !== null;
  let lastWords = '';
  let end: { failure: string | null } | null = null;
  const readRollout = rolloutReader((thread) => thread === conversation);

  return {
    read(raw) {
      const line = Line.safeParse(raw).data;
      if (line?.type === 'thread.started') {
        conversation = line.thread_id;
        return [{ type: 'started', conversation }];
      }
      if (line?.type === 'item.completed') lastWords = line.item.text;
      if (line?.type === 'turn.completed') end = { failure: null };
      if (line?.type === 'turn.failed') end = { failure: line.error.message };
      // By now it has tried to renew its login, and it would only repeat the request.
      const refusal =
        line?.type === 'error' && /^Reconnecting.*?\((unexpected status 401 .*)\)$/s.exec(line.message)?.[1];
      return refusal ? [{ type: 'hopeless', outcome: outcomeOf(refusal, hasHistory, credential) }] : [];
    },

    readTranscript(line, path) {
      const events = readRollout(line, path);
      hasHistory ||= events.some(({ type }) => type === 'billed');
      return events;
    },

    conclude({ stderr }) {
      if (end?.failure) return outcomeOf(end.failure, hasHistory, credential);
      if (end) return { ending: 'finished', detail: lastWords };
      const cause = /thread\/resume failed: (.*)/.exec(stderr)?.[1];
      return cause ? { ending: 'crashed', detail: `Codex cannot resume: ${cause}. It needs a new conversation` } : null;
    },
  };
}

function outcomeOf(message: string, hasHistory: boolean, credential: Credential): AgentOutcome {
  if (/Incomplete response returned, reason: max_output_tokens/.test(message))
    return { ending: 'output_limit', detail: `Codex gave up, because a reply passed the model's output limit` };
  // Of a 400, it shows only the body.
  const status = message.startsWith('{') ? 400 : statusIn(message);
  const outcome = outcomeOfFailure('Codex', { status, message, hasHistory }, credential);
  const retryAfterMs = waitIn(message);
  return retryAfterMs > 0 ? { ...outcome, retryAfterMs } : outcome;
}

/** It gives a local time without its seconds, and the date unless it is today's. NaN if it gives none. */
function waitIn(message: string): number {
  const [, date, time] = /try again at (?:(\w+ \d+\w\w, \d{4}) )?(\d+:\d\d [AP]M)/i.exec(message) ?? [];
  if (!time) return Number.NaN;
  const day = date?.replace(/(?<=\d)[a-z]{2},/, ',') ?? new Date().toDateString();
  return Date.parse(`${day} ${time}`) + 60_000 - Date.now();
}
