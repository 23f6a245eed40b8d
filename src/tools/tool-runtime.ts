import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { Logger } from 'pino';
import { z } from 'zod';
import { digestOf, randomHex } from '../system/digest.ts';
import { type Loopback, serveOnLoopback } from '../system/loopback.ts';
import type { Secrets } from '../system/secrets.ts';
import { disclose } from './disclosure.ts';
import { dispatch, OPERATIONS } from './dispatch.ts';
import { argvOf, toolOf } from './mcp-tools.ts';
import type { Desk, ToolServices } from './operation.ts';
import {
  type Answer,
  LIST_ROUTE,
  OUTCOME_UNKNOWN,
  ROUTE,
  refuse,
  replyOf,
  SESSION_ENDED,
  TOKEN_VARIABLE,
  URL_VARIABLE,
} from './protocol.ts';

const MAX_REQUEST_BYTES = 2 ** 21;
const Argv = z.union([
  z.object({ argv: z.array(z.string()) }).transform(({ argv }) => argv),
  z
    .object({ tool: z.string(), input: z.record(z.string(), z.unknown()) })
    .transform(({ tool, input }) => argvOf(tool, input)),
]);

const REVOKED = replyOf(refuse(75, { ...SESSION_ENDED, message: 'this Session has ended' }));
const MALFORMED = replyOf(
  refuse(2, {
    code: 'invalid_request',
    message: 'the body must be {"argv": [...]}, within 2 MiB',
    nextAction: 'Use tools/sandbox.py.',
  }),
);
const INDISCREET = refuse(2, {
  code: 'invalid_request',
  message: 'the request holds a credential, and requests are recorded',
  nextAction: 'Leave it out.',
});
const BROKEN = refuse(75, { ...OUTCOME_UNKNOWN, message: 'the Tool Runtime failed' });

/** No reply shows a path in `privateRoots`. */
export type RuntimeOptions = ToolServices & { privateRoots: string[] };

/** The Session that a capability is for. */
export type Holder = {
  /** Revokes the capability. */
  over: AbortSignal;
  secrets: Secrets;
  /** Keeps the Agent suspended meanwhile. */
  whileWaiting<T>(wait: () => Promise<T>): Promise<T>;
};

type Capability = { desk: Desk; holder: Holder };

/** The loopback server through which Agents measure and report. */
export class ToolRuntime {
  /** By the digest of the token, so that the time of a look-up says nothing about any token. */
  readonly #capabilities = new Map<string, Capability>();
  #server!: Loopback;

  private constructor(
    private readonly services: RuntimeOptions,
    private readonly log: Logger,
  ) {}

  static async start(services: RuntimeOptions, log: Logger): Promise<ToolRuntime> {
    const runtime = new ToolRuntime(services, log);
    const limit = bodyLimit({ maxSize: MAX_REQUEST_BYTES, onError: (context) => context.json(MALFORMED, 413) });
    const app = new Hono()
      .post(ROUTE, limit, (context) => runtime.#execute(context))
      .post(LIST_ROUTE, (context) =>
        runtime.#capabilityOf(context)
          ? context.json({ tools: [...OPERATIONS].map(([name, operation]) => toolOf(name, operation)) })
          : context.json(REVOKED, 401),
      );
    runtime.#server = await serveOnLoopback(app);
    return runtime;
  }

  /** Opens one desk, through the variables that it returns, until the holder is over. */
  grant(desk: Desk, holder: Holder): Record<string, string> {
    const token = randomHex();
    const key = digestOf(`Bearer ${token}`);
    holder.secrets.add(token);
    if (!holder.over.aborted) this.#capabilities.set(key, { desk, holder });
    holder.over.addEventListener('abort', () => this.#capabilities.delete(key));
    return { [URL_VARIABLE]: this.#server.url, [TOKEN_VARIABLE]: token };
  }

  async close(): Promise<void> {
    this.#capabilities.clear();
    this.#server.close();
  }

  #capabilityOf({ req }: Context): Capability | undefined {
    return this.#capabilities.get(digestOf(req.header('authorization') ?? ''));
  }

  async #execute(context: Context): Promise<Response> {
    if (!this.#capabilityOf(context)) return context.json(REVOKED, 401);
    const argv = Argv.safeParse(await context.req.json().catch(() => null));
    if (!argv.success) return context.json(MALFORMED, 400);
    // Only a whole request suspends its sender. Reading it may have taken a while.
    const capability = this.#capabilityOf(context);
    const answer = await capability?.holder.whileWaiting(() => this.#answer(argv.data, capability));
    if (!capability || !answer || !this.#capabilityOf(context)) return context.json(REVOKED, 401);
    return context.json(disclose(answer, [...capability.holder.secrets.values, ...this.services.privateRoots]));
  }

  async #answer(argv: string[], { desk, holder: { secrets, over } }: Capability): Promise<Answer> {
    if (argv.some((word) => secrets.areIn(word))) return INDISCREET;
    // An unexpected error may name private paths, so it goes to the log and not to the Agent.
    return dispatch(argv, { ...desk, ...this.services }).catch((error: unknown) => {
      if (!over.aborted) this.log.error({ err: error }, 'a tool call failed');
      return BROKEN;
    });
  }
}
