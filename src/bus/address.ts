import { z } from 'zod';

/** Each part of an address is one token of a subject. */
export const Token = z.string().regex(/^[\w-]{1,128}$/, 'must be 1 to 128 letters, digits, "_" or "-"');

export const Address = z.object({ run: Token, kind: Token, id: Token });
export type Address = z.infer<typeof Address>;

/** Part of the stored format: it decides the subject under which an actor is kept. */
export const SHARD_COUNT = 16;

export function pathOf({ run, kind, id }: Address): string {
  return `${run}.${kind}.${id}`;
}

/** Reads the address from the last three tokens of a subject. */
export function addressIn(subject: string): Address {
  const [run = '', kind = '', id = ''] = subject.split('.').slice(-3);
  return { run, kind, id };
}

/** Where an actor's state and mail are kept. */
export function keyOf(address: Address): string {
  const path = pathOf(address);
  return `${hashOf(path) % SHARD_COUNT}.${path}`;
}

/** FNV-1a, with its high bits folded into the low ones that `%` keeps. */
export function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return (hash ^ (hash >>> 13)) >>> 0;
}
