// One place in the pool of worlds. Whatever stands there has passed the runtime-tool gate before it grades anyone.
import { assign, setup } from 'xstate';
import type { Failure } from '../../harness/fault.ts';

/** Worlds in a row that could not be started or verified. */
const MAX_FAILURES = 2;

export type WorldEvent =
  | { type: 'opened' | 'verified' | 'lease' | 'release' | 'discarded' }
  | { type: 'failed'; failure: Failure }
  | { type: 'spoilt' };

export const world = setup({
  types: {} as { context: { failures: number; failure: Failure | null }; events: WorldEvent },
  actions: {
    open: () => {},
    verify: () => {},
    discard: () => {},
    noteFailure: assign(({ context, event }) =>
      event.type === 'failed' ? { failures: context.failures + 1, failure: event.failure } : {},
    ),
  },
}).createMachine({
  id: 'world',
  context: { failures: 0, failure: null },
  initial: 'preparing',
  on: { failed: { target: '.demoted', actions: 'noteFailure' } },
  states: {
    preparing: { entry: 'open', on: { opened: 'verifying' } },
    // A replacement is verified too: the world that it replaces may have failed here.
    verifying: {
      entry: 'verify',
      on: { verified: { target: 'ready', actions: assign({ failures: 0, failure: null }) } },
    },
    ready: { on: { lease: 'leased' } },
    leased: { on: { release: 'ready', spoilt: 'demoted' } },
    demoted: {
      entry: 'discard',
      on: {
        discarded: [
          { guard: ({ context }) => context.failures < MAX_FAILURES, target: 'reconciling' },
          { target: 'unusable' },
        ],
      },
    },
    reconciling: { entry: 'open', on: { opened: 'verifying' } },
    unusable: { type: 'final' },
  },
});
