// Holds what a written runner returned against what its transport requires.

import { z } from 'zod';
import { isRow } from '../evidence.ts';
import { Fault } from '../fault.ts';

export const Requirement = z.enum(['turns', 'transcript', 'timing', 'recordings']);
export type Requirement = z.infer<typeof Requirement>;

const Time = z.iso.datetime({ offset: true }).transform(Date.parse);
const Transcript = z.array(z.object({ role: z.enum(['user', 'agent']), text: z.string() }));
const Timing = z.object({ started_at: Time, ended_at: Time, transcript: z.array(z.object({ at: Time })).default([]) });

/** `given` counts the user's turns that we gave the runner; `absent` is its recordings that do not exist. */
export type Returned = { outcome: unknown; given: number; absent: string[] };

export function transcriptOf(outcome: unknown): z.infer<typeof Transcript> {
  return Transcript.safeParse(isRow(outcome) && outcome.transcript).data ?? [];
}

const SHORTFALLS: Record<Requirement, (returned: Returned) => string | false> = {
  turns: ({ outcome, given }) =>
    Object(outcome).turns !== given && `must be ${given}, the number of times that the user spoke`,
  transcript: ({ outcome }) =>
    new Set(transcriptOf(outcome).map(({ role }) => role)).size < 2 &&
    'must be a list of {role, text} with both a "user" and an "agent" in it',
  timing({ outcome }) {
    const timing = Timing.safeParse(outcome).data;
    if (!timing) return 'needs started_at, ended_at and each transcript entry\'s "at", as RFC 3339 times';
    if (timing.ended_at <= timing.started_at) return 'ended_at must be later than started_at';
    const times = [timing.started_at, ...timing.transcript.map(({ at }) => at), timing.ended_at];
    const isInOrder = times.every((time, index) => time >= (times[index - 1] ?? time));
    return !isInOrder && "the transcript's times must run in order from started_at to ended_at";
  },
  recordings({ outcome, absent }) {
    const { recordings } = Object(outcome);
    if (!Array.isArray(recordings) || !recordings.length) return 'must list at least one file';
    return absent.length > 0 && `${absent.join(', ')} is missing or empty`;
  },
};

export class EvidenceMissing extends Fault {
  readonly outcome: unknown;

  constructor(shortfalls: string[], outcome: unknown) {
    const message = `The runner's outcome falls short. ${shortfalls.join('; ')}. It returned: ${JSON.stringify(outcome)}`;
    super('simulator', 'call_evidence_missing', message);
    this.outcome = outcome;
  }
}

export function requireEvidence(requires: Requirement[], returned: Returned): void {
  const shortfalls = requires.flatMap((name) => {
    const problem = SHORTFALLS[name](returned);
    return problem ? [`${name}: ${problem}`] : [];
  });
  if (shortfalls.length) throw new EvidenceMissing(shortfalls, returned.outcome);
}
