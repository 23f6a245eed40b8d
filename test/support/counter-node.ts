// A node in a process of its own, so that a test can kill or freeze it. Its work goes on until it is aborted.
import { once } from 'node:events';
import pino from 'pino';
import { Bus } from '../../src/bus/bus.ts';
import { startNode } from '../../src/bus/node.ts';
import { counter, QUICK_LEASES } from './counter.ts';

const [name, connection] = process.argv.slice(2);
const bus = await Bus.connect(JSON.parse(connection), [counter], pino({ enabled: false }));

async function run(_payload: unknown, { signal }: { signal: AbortSignal }) {
  console.log('working');
  await once(signal, 'abort');
  console.log('aborted');
  return 'too late';
}

await startNode(bus, { name, leases: QUICK_LEASES, handlers: { chores: { slots: 1, run } } });
console.log('ready');
