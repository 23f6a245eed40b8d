// The trials of one scenario. What the agent did is never tried again; only a world that failed before it began is.
import { assign, setup } from 'xstate';
import type { Trial } from '../../harness/receipt.ts';

/** `fresh` is what answers a model's request that is not replayed, or null if nothing may. */
export type CallInput = { trials: number; replays: boolean; fresh: 'live' | 'script' | null };
type Context = CallInput & { done: Trial[]; hasRetried: boolean };

const isUnrecorded = ({ failure }: Trial): boolean => failure?.code === 'not_recorded';
const neverBegan = ({ failure, transcript }: Trial): boolean => failure?.owner === 'environment' && !transcript.length;

export const call = setup({
  types: {} as { input: CallInput; context: Context; events: { type: 'tried'; trial: Trial }; output: Trial[] },
  actions: {
    attempt: (_, _params: { model: Trial['model'] }) => {},
    keep: assign({ done: ({ context, event }) => [...context.done, event.trial] }),
  },
}).createMachine({
  id: 'call',
  context: ({ input }) => ({ ...input, done: [], hasRetried: false }),
  output: ({ context }) => context.done,
  initial: 'trying',
  states: {
    trying: {
      entry: {
        type: 'attempt',
        params: ({ context: { replays, fresh } }) => ({ model: replays || !fresh ? 'replay' : fresh }),
      },
      on: {
        tried: [
          {
            guard: ({ context, event }) => !context.hasRetried && neverBegan(event.trial),
            target: 'trying',
            reenter: true,
            actions: assign({ hasRetried: true }),
          },
          {
            guard: ({ context, event }) => context.replays && context.fresh !== null && isUnrecorded(event.trial),
            target: 'trying',
            reenter: true,
            actions: assign({ replays: false }),
          },
          // Only a live model can do otherwise the next time.
          {
            guard: ({ context, event }) => event.trial.model === 'live' && context.done.length + 1 < context.trials,
            target: 'trying',
            reenter: true,
            actions: 'keep',
          },
          { target: 'graded', actions: 'keep' },
        ],
      },
    },
    graded: { type: 'final' },
  },
});
