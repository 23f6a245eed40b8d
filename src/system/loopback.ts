import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import type { Hono } from 'hono';

export type Loopback = { url: string; close(): void };

/** It has no time limits, because a client may be stopped for hours in the middle of a request. */
export async function serveOnLoopback({ fetch }: Pick<Hono, 'fetch'>): Promise<Loopback> {
  const serverOptions = { requestTimeout: 0, headersTimeout: 0 };
  const server = serve({ fetch, hostname: '127.0.0.1', port: 0, serverOptions }) as Server;
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}
