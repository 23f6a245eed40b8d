// A closed loop with one request in flight for each actor. Each transition is three synced writes (mail, state and
// progress) and a reply. The load, the node and the server share this machine.
import pino from 'pino';
import { assign, setup } from 'xstate';
import { z } from 'zod';
import { Bus } from '../src/bus/bus.ts';
import { defineActor } from '../src/bus/definition.ts';
import { EmbeddedServer } from '../src/bus/embedded-server.ts';
import { startNode } from '../src/bus/node.ts';
import { median, sum } from '../src/kernel/statistics.ts';
import { makeScratchFolder } from '../src/system/guardian.ts';
import { supplyNatsServer } from '../src/system/setup/nats-server.ts';
import type { Figure } from './figure.ts';

const ROUNDS = 5;
const ROUND_MS = 3_000;

const machine = setup({
  types: {} as { context: { count: number; ballast: string }; events: { type: 'flip' } },
  actions: { count: assign({ count: ({ context }) => context.count + 1 }) },
}).createMachine({
  context: { count: 0, ballast: 'x'.repeat(600) },
  initial: 'up',
  states: { up: { entry: 'count', on: { flip: 'down' } }, down: { entry: 'count', on: { flip: 'up' } } },
});

const flipper = defineActor({
  kind: 'flipper',
  version: 1,
  machine,
  events: z.object({ type: z.literal('flip') }),
  effects: {},
  view: ({ count }) => ({ count }),
});

export async function transitions(): Promise<Figure[]> {
  const program = await supplyNatsServer(console.error);
  const server = new EmbeddedServer(makeScratchFolder(), program.path, pino({ enabled: false }));
  const bus = await Bus.over(await server.open(), [flipper]);
  const node = await startNode(bus, { name: 'bench' });
  const [one, many] = [await rate(bus, 1), await rate(bus, 200)];
  await node.close();
  await bus.close();
  await server.close();
  return [
    { what: `durable transitions, 200 actors (nats-server ${program.version})`, measured: many, aim: '3000 a second' },
    { what: 'durable transitions, 1 actor', measured: one },
  ];
}

async function rate(bus: Bus, actors: number): Promise<string> {
  const clients = Array.from({ length: actors }, (_, id) => ({
    to: { run: `of${actors}`, kind: 'flipper', id: String(id) },
    count: 0,
  }));
  const total = (): number => sum(clients.map(({ count }) => count));
  await Promise.all(clients.map(({ to }) => bus.post.spawn(to, null)));

  const rates: number[] = [];
  for (let round = 0; round <= ROUNDS; round++) {
    const [before, started] = [total(), performance.now()];
    const load = clients.map(async (client) => {
      while (performance.now() - started < ROUND_MS) {
        const answer = await bus.post.ask(client.to, { type: 'flip' }, { sender: 'bench', count: ++client.count });
        if (answer?.data.count !== client.count + 1) throw new Error('a transition was lost or doubled');
      }
    });
    await Promise.all(load);
    // The first round warms up.
    if (round) rates.push(Math.round((1_000 * (total() - before)) / (performance.now() - started)));
  }
  return `${median(rates)} a second (${Math.min(...rates)} to ${Math.max(...rates)})`;
}
