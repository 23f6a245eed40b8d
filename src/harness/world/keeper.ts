// The first program in a Box. It makes sockets and children in there and hands their ends out, so it relays no bytes.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { codeOf, messageOf } from '../../system/errors.ts';
import { MARK_VARIABLE, ProcessTree } from '../../system/process-tree.ts';

export type Order =
  | { type: 'greet' }
  | { type: 'listen'; port: number }
  | { type: 'connect'; port: number }
  | { type: 'spawn'; command: string[]; cwd: string; env: Record<string, string> }
  | { type: 'kill'; child: number }
  | { type: 'sweep' };

/** An order is answered by its handles, in order, and then by `done` or `failed`. */
export type Notice =
  | { type: 'handle' | 'done'; id: number }
  | { type: 'failed'; id: number; code: string | undefined; message: string }
  | { type: 'exited'; id: number; status: number | null };

const temporaryFolders = process.argv.slice(2);
const running = new Map<number, ChildProcess>();
const mountPoints = new Set(temporaryFiles());

function temporaryFiles(): string[] {
  return temporaryFolders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
}

function tell(notice: Notice, handle?: Server | Socket): Promise<unknown> {
  return new Promise((resolve) => process.send?.(notice, handle, {}, resolve));
}

/** It extends the keeper's own mark, so that the guardian finds these children too. */
function markOf(child: number): string {
  return `${process.env[MARK_VARIABLE]}-${child}-`;
}

async function start(
  id: number,
  { command: [file = '', ...args], cwd, env }: Order & { type: 'spawn' },
): Promise<void> {
  const child = spawn(file, args, { cwd, env: { ...env, [MARK_VARIABLE]: markOf(id) }, detached: true });
  const pipes = [child.stdin, child.stdout, child.stderr] as unknown as (Socket & { _handle?: { readStop(): void } })[];
  // What is read here before the hand-over would be lost, and no public call stops Node from reading ahead.
  for (const pipe of pipes) pipe._handle?.readStop();
  await once(child, 'spawn');
  running.set(id, child);
  child.on('exit', (status) => {
    running.delete(id);
    tell({ type: 'exited', id, status });
  });
  await Promise.all(pipes.map((pipe) => tell({ type: 'handle', id }, pipe)));
}

/** Its group holds those that have dropped the mark, and the mark finds those that have left the group. */
async function kill(child: number): Promise<void> {
  const tree = new ProcessTree(markOf(child));
  tree.stop();
  const pid = running.get(child)?.pid;
  if (pid) process.kill(-pid, 'SIGKILL');
  await tree.kill();
}

async function obey(id: number, order: Order): Promise<void> {
  if (order.type === 'listen') {
    const server = createServer().listen(order.port, '127.0.0.1');
    await once(server, 'listening');
    await tell({ type: 'handle', id }, server);
    server.close();
  } else if (order.type === 'connect') {
    // Paused, it reads nothing. Both of localhost's addresses are tried, as a server may have taken either.
    const socket = await dial(order.port, '127.0.0.1').catch((error) =>
      dial(order.port, '::1').catch(() => Promise.reject(error)),
    );
    await tell({ type: 'handle', id }, socket);
  } else if (order.type === 'spawn') await start(id, order);
  else if (order.type === 'kill') await kill(order.child);
  else if (order.type === 'sweep')
    for (const path of temporaryFiles()) if (!mountPoints.has(path)) rmSync(path, { recursive: true, force: true });
}

async function dial(port: number, host: string): Promise<Socket> {
  const socket = connect(port, host).pause();
  await once(socket, 'connect');
  return socket;
}

process.on('disconnect', () => Promise.all([...running.keys()].map(kill)).finally(() => process.exit()));
process.on('message', ({ id, order }: { id: number; order: Order }) => {
  obey(id, order).then(
    () => tell({ type: 'done', id }),
    (error) => tell({ type: 'failed', id, code: codeOf(error), message: messageOf(error) }),
  );
});
