import { z } from 'zod';

/** A receiver drops mail whose count is not above the last that it had from the same sender. */
export const Stamp = z.object({ sender: z.string().max(512), count: z.int() });
export type Stamp = z.infer<typeof Stamp>;

export const Letter = z.discriminatedUnion('is', [
  z.object({ is: z.literal('spawn'), input: z.unknown() }),
  z.object({ is: z.literal('event'), event: z.looseObject({ type: z.string() }), stamp: Stamp }),
  /** Asks the actor to fire its earliest timer, if that is due. */
  z.object({ is: z.literal('wake') }),
]);
export type Letter = z.infer<typeof Letter>;

// A stream answers a request itself, so the subject for our reply travels inside.
export const Envelope = z.object({ format: z.literal(1), letter: Letter, replyTo: z.string().nullable() });
export type Envelope = z.infer<typeof Envelope>;
