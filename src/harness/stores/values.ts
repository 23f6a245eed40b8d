// Stored values as plain JSON, the same for every kind.
import { isRow } from '../evidence.ts';

const JSON_STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MAY_BE_INEXACT = /[\d.]{16}|\d[eE][+-]?\d{3}/;

export function blobOf(bytes: Uint8Array): { $base64: string } {
  return { $base64: Buffer.from(bytes).toString('base64') };
}

export function bytesOf(value: unknown): Buffer | null {
  return isRow(value) && typeof value.$base64 === 'string' ? Buffer.from(value.$base64, 'base64') : null;
}

/** Whether a JavaScript number keeps every digit of this one. */
function isExact(digits: string): boolean {
  const significant = (text: string): string => text.replace(/[eE].*|[-.]/g, '').replace(/^0+|0+$/g, '');
  if (/^-?\d+$/.test(digits)) return Number.isSafeInteger(Number(digits));
  return significant(String(Number(digits))) === significant(digits);
}

export function replaceJsonNumbers(json: string, replace: (digits: string) => string): string {
  return json.replace(JSON_STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : replace(token)));
}

/** Has a string of its digits in place of each number that would lose some. */
export function exactJson(json: string): string {
  return MAY_BE_INEXACT.test(json) ? replaceJsonNumbers(json, (each) => (isExact(each) ? each : `"${each}"`)) : json;
}

/** Equal for equal values, whatever the order of their fields. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_, inner: unknown) =>
    isRow(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );
}
