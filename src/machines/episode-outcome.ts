import { z } from 'zod';
import { Version } from '../kernel/version.ts';

/** How an Episode ended. Only `promoted` has a version. */
export const EpisodeOutcome = z.object({
  episode: z.string(),
  result: z.enum(['promoted', 'rejected', 'pivot', 'blocked', 'unreported']),
  /** The Agent's own words, and then the referee's. */
  summary: z.string(),
  reason: z.string(),
  tokens: z.number(),
  version: Version.nullable(),
});
export type EpisodeOutcome = z.infer<typeof EpisodeOutcome>;

/** All that an Episode is told when it starts. */
export const Assignment = z.object({
  /** The number that its kernel gets if it is promoted. */
  version: z.int(),
  incumbent: Version,
  /** The kernel that its draft starts from. */
  start: z.string(),
  history: z.array(z.string()),
  allowance: z.object({
    /** Further Sessions after one that filed no report, and after one that met the output limit. */
    repairs: z.int(),
    recoveries: z.int(),
    activeMs: z.number(),
    invocationMs: z.number(),
  }),
});
export type Assignment = z.infer<typeof Assignment>;
