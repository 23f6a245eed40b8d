// One conversation's requests to the agent, with its cookies.
import type { IncomingMessage } from 'node:http';
import type { CookieJar } from 'tough-cookie';
import { z } from 'zod';
import type { Contract } from '../bundle/contract.ts';
import { Fault } from '../fault.ts';
import type { HttpCall } from '../world/world.ts';
import { joined, textOf } from './events.ts';
import { awaitAgent, excerpt, lostAgent } from './limits.ts';
import type { CallRequest } from './transport.ts';

export const Path = z.string().regex(/^\/[!-~]*$/, 'must begin with "/", and be percent-encoded');
export const Headers = z
  .record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/), z.string().regex(/^[ -~]*$/, 'must be one line of ASCII'))
  .transform((given) => Object.fromEntries(Object.entries(given).map(([name, value]) => [name.toLowerCase(), value])))
  .default({});

/** The contract's path serves unless the options give one. */
export function pathOf({ interface: { path } }: Contract, fallback = '/'): z.ZodPrefault<typeof Path> {
  return Path.prefault(path ? path.replace(/^\/?/, '/') : fallback);
}

const ORIGIN = 'http://localhost';

export class HttpClient {
  readonly #request: CallRequest;
  #jar: CookieJar | null = null;

  constructor(request: CallRequest) {
    this.#request = request;
  }

  /** Redirects are never followed. One is an answer only where no reply is wanted, as after a login. */
  send<T>(
    call: Omit<HttpCall, 'signal'>,
    read: (response: IncomingMessage) => Promise<T>,
    { mayRedirect = false, hint }: { mayRedirect?: boolean; hint?: () => string } = {},
  ): Promise<T> {
    const exchange = async (signal: AbortSignal): Promise<T> => {
      const headers = this.withCookies(call.path, call.headers);
      const response = await this.#request.agent.request({ ...call, headers, signal });
      await this.#keepCookies(call.path, response.headers['set-cookie']);
      const status = response.statusCode ?? 0;
      if (status < (mayRedirect ? 400 : 300)) return read(response);
      const detail = response.headers.location ?? excerpt(await joined(textOf(response)));
      throw new Fault('agent', 'agent_error', `${call.method} ${excerpt(call.path)} answered ${status}: ${detail}`);
    };
    return awaitAgent(this.#request, (signal) => exchange(signal).catch(lostAgent), hint);
  }

  withCookies(path: string, headers: Record<string, string> = {}): Record<string, string> {
    const kept = this.#jar?.getCookieStringSync(ORIGIN + path);
    return kept ? { ...headers, cookie: headers.cookie ? `${headers.cookie}; ${kept}` : kept } : headers;
  }

  async #keepCookies(path: string, lines: string[] | undefined): Promise<void> {
    if (!lines) return;
    const { Cookie, CookieJar } = await import('tough-cookie');
    this.#jar ??= new CookieJar();
    for (const cookie of lines.map((line) => Cookie.parse(line))) {
      if (!cookie) continue;
      // The agent may name the domain that it has in production.
      cookie.domain = null;
      this.#jar.setCookieSync(cookie, ORIGIN + path, { ignoreError: true });
    }
  }
}
