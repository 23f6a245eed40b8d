import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Logger } from 'pino';
import { z } from 'zod';
import type { Journal } from '../kernel/journal.ts';
import type { Records } from '../kernel/records.ts';
import { digestOf, randomHex } from '../system/digest.ts';
import { dispatch } from './dispatch.ts';
import type { Desk } from './operations.ts';
import { failureReply, type Reply, ROUTE, TOKEN_VARIABLE, URL_VARIABLE } from './protocol.ts';

const MAX_REQUEST_BYTES = 2 ** 21;
const Request = z.object({ argv: z.array(z.string()) });

const REVOKED = failureReply(75, {
  code: 'session_unavailable',
  message: 'this Session has ended',
  nextAction: 'End your turn.',
});
const MALFORMED = failureReply(2, {
  code: 'invalid_request',
  message: 'the body must be {"argv": [...]}, within 2 MiB',
  nextAction: 'Use tools/sandbox.py.',
});
const BROKEN = failureReply(75, {
  code: 'outcome_unknown',
  message: 'the Tool Runtime failed',
  nextAction: 'Try again later.',
});

/** Opens one desk, through the variables in `environment`, until it is revoked. */
export type Capability = { environment: Record<string, string>; revoke(): void };

/** The loopback server through which Agents measure and report. */
export class ToolRuntime {
  /** By the digest of the token, so that the time of a look-up says nothing about any token. */
  readonly #desks = new Map<string, Desk>();
  readonly #server: Server;

  private constructor(
    private readonly services: { records: Records; journal: Journal },
    private readonly log: Logger,
  ) {
    const app = new Hono().post(
      ROUTE,
      bodyLimit({ maxSize: MAX_REQUEST_BYTES, onError: (context) => context.json(MALFORMED, 413) }),
      async (context) => {
        const key = digestOf(context.req.header('authorization') ?? '');
        const desk = this.#desks.get(key);
        if (!desk) return context.json(REVOKED, 401);
        const request = Request.safeParse(await context.req.json().catch(() => null));
        if (!request.success) return context.json(MALFORMED, 400);
        const reply = await this.#answer(request.data.argv, desk, key);
        return this.#desks.has(key) ? context.json(reply) : context.json(REVOKED, 401);
      },
    );
    this.#server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false }) as Server;
  }

  static async start(services: { records: Records; journal: Journal }, log: Logger): Promise<ToolRuntime> {
    const runtime = new ToolRuntime(services, log);
    await once(runtime.#server, 'listening');
    return runtime;
  }

  grant(desk: Desk): Capability {
    const token = randomHex();
    const key = digestOf(`Bearer ${token}`);
    this.#desks.set(key, desk);
    const { port } = this.#server.address() as AddressInfo;
    return {
      environment: { [URL_VARIABLE]: `http://127.0.0.1:${port}`, [TOKEN_VARIABLE]: token },
      revoke: () => void this.#desks.delete(key),
    };
  }

  async close(): Promise<void> {
    this.#desks.clear();
    this.#server.close().closeAllConnections();
  }

  // An unexpected error may name private paths, so it goes to the log and not to the Agent.
  #answer(argv: string[], desk: Desk, key: string): Promise<Reply> {
    return dispatch(argv, { ...desk, ...this.services }).catch((error: unknown) => {
      if (this.#desks.has(key)) this.log.error({ err: error }, 'a tool call failed');
      return BROKEN;
    });
  }
}
