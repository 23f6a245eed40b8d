// Every answer passes through here on its way to an Agent: what is private is taken out, and what is too long is cut.
import { clip, sizeOf } from '../kernel/inspection/bounds.ts';
import { type Answer, type Reply, replyOf } from './protocol.ts';

const MAX_REPLY_BYTES = 2 ** 20;
const MAX_MESSAGE_BYTES = 2 ** 13;
const MAX_DIAGNOSTICS = 128;
/** Feedback may be 256 KiB. A refusal has four messages beside its list. */
const MAX_LIST_BYTES = 2 ** 18 - 4 * MAX_MESSAGE_BYTES;
/** An envelope's own fields are fewer, so they are never dropped. */
const LEAST_ENTRIES = 32;

const MESSAGES = new Set(['message', 'detail', 'printed', 'failure', 'reason', 'next_action', 'instruction']);
const LISTS = new Set(['diagnostics', 'issues']);

/** Returns the same value if it fits. */
type Cut = (key: string, value: unknown) => unknown;

/** An answer from which anything was cut has `truncated: true`. */
export function disclose(answer: Answer, secrets: string[]): Reply {
  if (typeof answer.body === 'string') return replyOf(answer);
  // Before any cut, which could leave half of a secret. The longest first, since one path may hold another.
  const text = secrets
    .toSorted((a, b) => b.length - a.length)
    .reduce(
      (json, secret) => json.replaceAll(JSON.stringify(secret).slice(1, -1), '<private>'),
      JSON.stringify(answer.body),
    );

  const replyAfter = (cut: Cut): Reply => {
    let isTruncated = false;
    const body = JSON.parse(text, (key, value) => {
      const kept = cut(key, cutFeedback(key, value));
      isTruncated ||= kept !== value;
      return kept;
    });
    return replyOf({ ...answer, body: isTruncated ? { ...body, truncated: true } : body });
  };
  let reply = replyAfter((_, value) => value);
  for (let entries = 2_048; sizeOf(reply) > MAX_REPLY_BYTES && entries >= LEAST_ENTRIES; entries /= 2) {
    reply = replyAfter((_, value) => cutAnything(value, entries));
  }
  return reply;
}

function cutFeedback(key: string, value: unknown): unknown {
  if (MESSAGES.has(key) && typeof value === 'string') {
    return clip(value, MAX_MESSAGE_BYTES, key === 'printed' ? 'end' : 'start');
  }
  if (!LISTS.has(key) || !Array.isArray(value)) return value;
  const kept = value.slice(0, MAX_DIAGNOSTICS);
  while (sizeOf(kept) > MAX_LIST_BYTES) kept.pop();
  return kept.length < value.length ? kept : value;
}

function cutAnything(value: unknown, entries: number): unknown {
  if (typeof value === 'string') return clip(value, 64 * entries);
  if (!value || typeof value !== 'object' || Object.keys(value).length <= entries) return value;
  return Array.isArray(value) ? value.slice(0, entries) : Object.fromEntries(Object.entries(value).slice(0, entries));
}
