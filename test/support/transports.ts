import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { Contract } from '../../src/harness/bundle/contract.ts';
import { resolveTransport } from '../../src/harness/transports/resolve.ts';
import { tempFolder } from './folders.ts';

/** Would be syntax in JSON, a URL, a header, a template, a replacement pattern or a shell. */
export const AWKWARD = '-é "q" \\ a&b=c/../?#%20 {{thread}} $& $(x) 😀\r\nX-Extra: 1';

export function contractFor(kind = 'http', protocol = 'custom', more = {}) {
  const face = { kind, protocol, path: 'chat' };
  return Contract.parse({ format: 1, agent: 'a', summary: 's', interface: face, use_cases: ['u'], tools: [], ...more });
}

export async function resolving(declared, contract = contractFor(), files = {}, isConfined = false) {
  const file = typeof declared === 'string' ? declared : JSON.stringify(declared);
  const folder = tempFolder({ ...files, ...(file !== undefined && { 'transport.json': file }) });
  const warnings = [];
  const transport = await resolveTransport(folder, contract, { isConfined, warn: (line) => warnings.push(line) });
  return { ...transport, contract, warnings, folder };
}

/** An agent on loopback. What `answer` returns is sent as JSON; if it returns nothing, the response is its to end. */
export async function serving(answer: (...args: never[]) => unknown = () => {}) {
  const seen = [];
  const server = createServer(async (incoming, response) => {
    const raw = await text(incoming);
    const body = incoming.headers['content-type']?.includes('json') ? JSON.parse(raw) : raw;
    seen.push({ method: incoming.method, url: incoming.url, headers: incoming.headers, body });
    const reply = await answer(seen.at(-1), response, seen.length);
    if (reply !== undefined && reply !== response) response.end(JSON.stringify(reply));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const address = { host: '127.0.0.1', port: server.address().port };
  const agent = {
    request: ({ body, ...call }) =>
      new Promise((resolve, reject) =>
        request({ ...address, ...call }, resolve)
          .on('error', reject)
          .end(body),
      ),
    connect: async () => connect(address),
  };
  return { agent, seen, server, port: address.port };
}

export async function talk(transport, agent, lines = ['hello'], more = {}) {
  const left = [...lines];
  const turns = [];
  const heard = [];
  const error = await transport
    .call({
      agent,
      contract: transport.contract,
      scenario: 'refund',
      thread: 'thread-1',
      user: { next: async (words) => heard.push(words) && (left.shift() ?? null) },
      runTool: async () => 'no tools',
      onTurn: (turn) => turns.push(turn),
      turnTimeoutMs: 20_000,
      signal: new AbortController().signal,
      ...more,
    })
    .catch((thrown) => thrown);
  const said = turns.filter(({ role }) => role === 'agent').map(({ text }) => text);
  const transcript = turns.map(({ role, text }) => `${role}: ${text}`);
  return { said, transcript, heard, error, fault: error?.failure && `${error.failure.owner}/${error.failure.code}` };
}
