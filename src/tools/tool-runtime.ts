import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Logger } from 'pino';
import { z } from 'zod';
import { digestOf, randomHex } from '../system/digest.ts';
import { disclose } from './disclosure.ts';
import { dispatch } from './dispatch.ts';
import type { Desk, ToolServices } from './operation.ts';
import {
  type Answer,
  OUTCOME_UNKNOWN,
  ROUTE,
  refuse,
  replyOf,
  SESSION_ENDED,
  TOKEN_VARIABLE,
  URL_VARIABLE,
} from './protocol.ts';

const MAX_REQUEST_BYTES = 2 ** 21;
const Request = z.object({ argv: z.array(z.string()) });

const REVOKED = replyOf(refuse(75, { ...SESSION_ENDED, message: 'this Session has ended' }));
const MALFORMED = replyOf(
  refuse(2, {
    code: 'invalid_request',
    message: 'the body must be {"argv": [...]}, within 2 MiB',
    nextAction: 'Use tools/sandbox.py.',
  }),
);
const BROKEN = refuse(75, { ...OUTCOME_UNKNOWN, message: 'the Tool Runtime failed' });

/** No reply shows a path in `privateRoots`. */
export type RuntimeOptions = ToolServices & { privateRoots: string[] };

/** Opens one desk, through the variables in `environment`, until it is revoked. */
export type Capability = { environment: Record<string, string>; revoke(): void };

/** The loopback server through which Agents measure and report. */
export class ToolRuntime {
  /** By the digest of the token, so that the time of a look-up says nothing about any token. */
  readonly #desks = new Map<string, { desk: Desk; token: string }>();
  readonly #server: Server;

  private constructor(
    private readonly services: RuntimeOptions,
    private readonly log: Logger,
  ) {
    const app = new Hono().post(
      ROUTE,
      bodyLimit({ maxSize: MAX_REQUEST_BYTES, onError: (context) => context.json(MALFORMED, 413) }),
      async (context) => {
        const key = digestOf(context.req.header('authorization') ?? '');
        const granted = this.#desks.get(key);
        if (!granted) return context.json(REVOKED, 401);
        const request = Request.safeParse(await context.req.json().catch(() => null));
        if (!request.success) return context.json(MALFORMED, 400);
        const answer = await this.#answer(request.data.argv, granted.desk, key);
        if (!this.#desks.has(key)) return context.json(REVOKED, 401);
        return context.json(disclose(answer, [granted.token, ...services.privateRoots]));
      },
    );
    this.#server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false }) as Server;
  }

  static async start(services: RuntimeOptions, log: Logger): Promise<ToolRuntime> {
    const runtime = new ToolRuntime(services, log);
    await once(runtime.#server, 'listening');
    return runtime;
  }

  grant(desk: Desk): Capability {
    const token = randomHex();
    const key = digestOf(`Bearer ${token}`);
    this.#desks.set(key, { desk, token });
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
  #answer(argv: string[], desk: Desk, key: string): Promise<Answer> {
    return dispatch(argv, { ...desk, ...this.services }).catch((error: unknown) => {
      if (this.#desks.has(key)) this.log.error({ err: error }, 'a tool call failed');
      return BROKEN;
    });
  }
}
