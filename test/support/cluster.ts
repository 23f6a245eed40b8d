import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished } from 'vitest';
import { Bus } from '../../src/bus/bus.ts';
import { EmbeddedServer } from '../../src/bus/embedded-server.ts';
import { type NodeOptions, startNode } from '../../src/bus/node.ts';
import type { Progress } from '../../src/bus/subjects.ts';
import { counter, QUICK_LEASES } from './counter.ts';
import { tempFolder } from './folders.ts';
import { natsServer, silent } from './programs.ts';

export function connectionTo(folder: string) {
  const { url, user, password } = JSON.parse(readFileSync(join(folder, 'server.json'), 'utf8'));
  return { servers: url, user, pass: password };
}

/** A real server on the store in `folder`, and a client of it. */
export async function openBus(folder = tempFolder(), definitions = [counter]) {
  const server = new EmbeddedServer(folder, natsServer, silent);
  const bus = await Bus.over(await server.open(), definitions);
  const close = () => bus.close().then(() => server.close());
  onTestFinished(close);
  return { bus, server, folder, close };
}

export async function addNode(bus: Bus, options: Partial<NodeOptions> = {}) {
  const node = await startNode(bus, { name: 'here', leases: QUICK_LEASES, ...options });
  onTestFinished(() => node.close());
  return node;
}

export async function spawnNode(name: string, folder: string) {
  const args = ['--import', 'tsx', 'test/support/counter-node.ts', name, JSON.stringify(connectionTo(folder))];
  const child = execa(process.execPath, args, { reject: false, stderr: 'inherit' });
  onTestFinished(() => void child.kill('SIGKILL'));
  const node = { child, said: '' };
  child.stdout.on('data', (text) => {
    node.said += text;
  });
  await expect.poll(() => node.said).toContain('ready');
  return node;
}

export async function storedProgress(bus: Bus, run: string) {
  const all: Progress[] = [];
  const stop = new AbortController();
  let position = 0;
  void bus.follow(run, 0, stop.signal, (progress, at) => {
    all.push(progress);
    position = at;
  });
  const last = await bus.progressPosition();
  await expect.poll(() => position).toBeGreaterThanOrEqual(last);
  stop.abort();
  return all;
}

/** The actors whose progress has a gap or a repeat. */
export function brokenSequences(progress: Progress[]) {
  const counts = new Map<string, number>();
  return progress.flatMap(({ kind, id, seq }) => {
    const expected = (counts.get(`${kind} ${id}`) ?? 0) + 1;
    counts.set(`${kind} ${id}`, seq);
    return seq === expected ? [] : `${kind} ${id}: ${seq} where ${expected} was due`;
  });
}
