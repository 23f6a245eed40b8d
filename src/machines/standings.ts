// What a Supervisor knows about its campaign, and the arithmetic on it.
import { z } from 'zod';
import { Gain, Version } from '../kernel/version.ts';
import { type Assignment, EpisodeOutcome } from './episode-outcome.ts';

const REMEMBERED_EPISODES = 8;
const REMEMBERED_LENGTH = 600;

/** Zero turns off any but `maxEpisodes`. */
export const Limits = z.object({
  maxEpisodes: z.int(),
  maxStall: z.int(),
  targetUtilPct: z.number(),
});
export type Limits = z.infer<typeof Limits>;

export type Plan = {
  run: string;
  reference: string;
  startingKernel: string | null;
  trajectories: number;
  allowance: Assignment['allowance'];
};

export const Standings = z.object({
  limits: Limits,
  epoch: z.int(),
  /** An Epoch that a budget cut short goes on if the budget is raised. */
  isEpochOpen: z.boolean(),
  episodes: z.int(),
  promotions: z.int(),
  stalls: z.int(),
  /** The limit on spending that has been reached. */
  spent: z.string().nullable(),
  incumbent: Version.nullable(),
  /** Null until the starting kernel has been compared with the reference. */
  start: z.object({ version: Version.nullable(), reason: z.string() }).nullable(),
  /** The incumbent, measured afresh at the end: the run that promoted it tends to flatter it. */
  overReference: Gain.nullable(),
  overStart: Gain.nullable(),
  outage: z.string().nullable(),
  ending: z.object({ status: z.enum(['completed', 'cancelled', 'failed', 'refused']), reason: z.string() }).nullable(),
});
export type Standings = z.infer<typeof Standings>;

export const Arrival = z.object({ type: z.literal('trajectory.arrived'), epoch: z.int(), outcome: EpisodeOutcome });

export type SupervisorContext = Standings & {
  plan: Plan;
  /** Numbers the jobs and publications, so that news of an abandoned one is ignored. */
  step: number;
  unpublished: Version | null;
  arrivals: EpisodeOutcome[];
  history: string[];
  outagesInARow: number;
  retryAfterMs: number | null;
};

export function initialContext(plan: Plan, limits: Limits): SupervisorContext {
  const counts = { step: 0, epoch: 0, episodes: 0, promotions: 0, stalls: 0, outagesInARow: 0 };
  const unknown = {
    incumbent: null,
    unpublished: null,
    start: null,
    overReference: null,
    overStart: null,
    spent: null,
    outage: null,
    retryAfterMs: null,
    ending: null,
  };
  return { plan, limits, ...counts, ...unknown, isEpochOpen: false, arrivals: [], history: [] };
}

export function reachedLimit(
  { episodes, stalls, spent, promotions, incumbent }: Standings,
  { maxEpisodes, maxStall, targetUtilPct }: Limits,
): string | null {
  const utilisationPct = promotions ? (incumbent?.utilisationPct ?? 0) : 0;
  if (targetUtilPct && utilisationPct >= targetUtilPct) return `--target-util ${targetUtilPct}`;
  if (spent) return spent;
  if (maxStall && stalls >= maxStall) return `--max-stall ${maxStall}`;
  return episodes >= maxEpisodes ? `--max-iters ${maxEpisodes}` : null;
}

export function assignmentOf({ plan, epoch, history, ...context }: SupervisorContext): Assignment {
  const incumbent = context.incumbent as Version;
  // A starting kernel that lost to the reference is still where the user wants the work to begin.
  const start = incumbent.origin === 'reference' ? (plan.startingKernel ?? incumbent.kernel) : incumbent.kernel;
  return { version: epoch + (plan.startingKernel ? 1 : 0), incumbent, start, history, allowance: plan.allowance };
}

export function closeEpoch({ arrivals, ...context }: SupervisorContext): Partial<SupervisorContext> {
  const [winner = null] = arrivals.flatMap(({ version }) => version ?? []).sort((a, b) => a.latencyUs - b.latencyUs);
  return {
    unpublished: winner,
    arrivals: [],
    episodes: context.episodes + arrivals.length,
    stalls: winner ? 0 : context.stalls + 1,
    isEpochOpen: false,
    history: [...context.history, ...arrivals.map(recall)].slice(-REMEMBERED_EPISODES),
    outagesInARow: 0,
  };
}

export function adoptPublished({ unpublished, promotions }: SupervisorContext): Partial<SupervisorContext> {
  return {
    incumbent: unpublished,
    unpublished: null,
    promotions: promotions + (unpublished?.origin === 'reference' ? 0 : 1),
    overReference: null,
    overStart: null,
    outagesInARow: 0,
  };
}

function recall({ result, reason, summary }: EpisodeOutcome): string {
  const brief = (text: string): string => text.replace(/\s+/g, ' ').slice(0, REMEMBERED_LENGTH);
  return `${result}${reason && ` (${brief(reason)})`}: ${brief(summary)}`;
}
