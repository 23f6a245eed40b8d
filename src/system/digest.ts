import { createHash, randomBytes } from 'node:crypto';

/** The first 32 hex digits of SHA-256. */
export function digestOf(contents: string | Uint8Array): string {
  return createHash('sha256').update(contents).digest('hex').slice(0, 32);
}

export function randomHex(digits = 32): string {
  return randomBytes(digits / 2).toString('hex');
}
