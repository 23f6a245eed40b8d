import type { WorldOptions } from '../../harness/world/worlds.ts';

/** All that a node needs to run a suite. Paths are absolute. */
export type SuitePlan = Omit<WorldOptions, 'warn'> & {
  bundle: string;
  /** The seal's digest, so that a bundle which has changed meanwhile is noticed. */
  digest: string;
  /** Empty for all. */
  only: string[];
  recordings: string;
  replays: boolean;
  records: boolean;
  fresh: 'live' | 'script' | null;
  modelScript: string | null;
  simulatorModel: string | null;
  trials: number;
  worlds: number | null;
  turnSeconds: number;
};
