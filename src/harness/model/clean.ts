import type { Secrets } from '../../system/secrets.ts';
import { isRow } from '../evidence.ts';

/** A copy without secrets. */
export function withoutSecrets<T>(value: T, secrets: Secrets): T {
  return JSON.parse(JSON.stringify(value), (_, part: unknown) => {
    if (typeof part === 'string') return secrets.redact(part);
    if (!isRow(part)) return part;
    return Object.fromEntries(Object.entries(part).map(([key, field]) => [secrets.redact(key), field]));
  });
}

/** Undefined if it is not JSON. It is parsed first, since JSON has many ways to spell a secret. */
export function cleanJson(text: string, secrets: Secrets): unknown {
  try {
    return withoutSecrets(JSON.parse(text), secrets);
  } catch {
    return undefined;
  }
}
