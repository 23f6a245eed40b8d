// A small actor for testing the bus.
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { defineActor } from '../../src/bus/definition.ts';
import { workEvents } from '../../src/bus/work-events.ts';

const events = z.discriminatedUnion('type', [
  ...workEvents(z.unknown()),
  z.object({ type: z.literal('add'), forwardTo: z.string().nullish() }),
  z.object({ type: z.literal('sleep'), ms: z.number() }),
  z.object({ type: z.enum(['work', 'withdraw']), attempt: z.int() }),
  z.object({ type: z.enum(['explode', 'bloat', 'finish', 'rouse', 'control.pause']) }),
]);

const hear = { actions: assign({ heard: ({ context, event }) => [...context.heard, event] }) };

const machine = setup({
  delays: { nap: ({ context }) => context.ms },
}).createMachine({
  context: { count: 0, wakings: 0, ms: 0, heard: [] },
  initial: 'awake',
  on: {
    add: {
      actions: [
        assign({ count: ({ context }) => context.count + 1 }),
        { type: 'forward', params: ({ event }) => event },
      ],
    },
    explode: { actions: assign({ count: () => JSON.parse('not a number') }) },
    bloat: { actions: assign({ heard: ['x'.repeat(2 ** 20)] }) },
    work: { actions: { type: 'enqueue', params: ({ event }) => event } },
    withdraw: { actions: { type: 'withdraw', params: ({ event }) => event } },
    'work.done': hear,
    'work.failed': hear,
    'work.lost': { ...hear, target: '.awake' },
    'control.pause': '.paused',
    finish: '.finished',
  },
  states: {
    awake: { on: { sleep: { target: 'asleep', actions: assign({ ms: ({ event }) => event.ms }) } } },
    asleep: {
      on: { rouse: 'awake' },
      after: { nap: { target: 'awake', actions: assign({ wakings: ({ context }) => context.wakings + 1 }) } },
    },
    paused: {},
    finished: { type: 'final' },
  },
});

export const counter = defineActor({
  kind: 'counter',
  version: 1,
  machine,
  events,
  effects: {
    forward: ({ forwardTo }, self) =>
      forwardTo ? [{ do: 'send', to: { ...self, id: forwardTo }, event: { type: 'add' } }] : [],
    enqueue: ({ attempt }) => [{ do: 'enqueue', queue: 'chores', attempt, payload: attempt }],
    withdraw: ({ attempt }) => [{ do: 'withdraw', queue: 'chores', attempt }],
  },
  view: (context) => context,
});

export const at = (id: string | number) => ({ run: 'run', kind: 'counter', id: String(id) });

export const QUICK_LEASES = { heartbeatMs: 50, actorMs: 400, workMs: 1_000 };
