// A world's only way out: an HTTP proxy that lets the allowed hosts through and notes the others.
import { createServer, type IncomingMessage, request, type Server, type ServerResponse } from 'node:http';
import { connect } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { InputError } from '../../system/errors.ts';

export type AllowedHost = { name: string; ports: number[] };

const WEB_PORTS = [80, 443];
const MAX_NOTED = 20;
const REFUSAL = 'Assay keeps this test from that host. Give it a stand-in, or allow it with --allow-host.\n';

export function parseAllowedHost(text: string): AllowedHost {
  const [, name, port] = /^((?:\*\.)?[\w.-]+|\[[\da-f:]+\])(?::(\d{1,5}))?$/.exec(text.toLowerCase()) ?? [];
  if (!name)
    throw new InputError(`--allow-host ${text}: give a host, as in example.com, *.example.com or example.com:8443`);
  return { name, ports: port ? [Number(port)] : WEB_PORTS };
}

export class Gate {
  readonly blocked = new Set<string>();
  readonly server: Server = createServer((incoming, response) => this.#forward(incoming, response));

  constructor(private readonly allowed: AllowedHost[]) {
    this.server.on('connect', (incoming, client, head) => this.#tunnel(incoming, client, head));
  }

  #admit(url: string): { host: string; port: number } | null {
    if (!url.startsWith('http://') || !URL.canParse(url)) return null;
    const { hostname, port: written } = new URL(url);
    const port = Number(written || 80);
    const matches = ({ name, ports }: AllowedHost): boolean =>
      ports.includes(port) && (name.startsWith('*.') ? hostname.endsWith(name.slice(1)) : hostname === name);
    if (this.allowed.some(matches)) return { host: hostname.replace(/^\[|\]$/g, ''), port };
    if (this.blocked.size < MAX_NOTED) this.blocked.add(WEB_PORTS.includes(port) ? hostname : `${hostname}:${port}`);
    return null;
  }

  #tunnel({ url }: IncomingMessage, client: Duplex, head: Buffer): void {
    const target = this.#admit(`http://${url}`);
    if (!target) return void client.resume().end('HTTP/1.1 403 Forbidden\r\n\r\n');
    const upstream = connect(target, () => {
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      upstream.write(head);
      client.pipe(upstream).pipe(client);
    });
    upstream.on('error', () => client.destroy());
    client.on('close', () => upstream.destroy());
  }

  #forward(incoming: IncomingMessage, response: ServerResponse): void {
    const { url = '', method } = incoming;
    const target = this.#admit(url);
    if (!target) return void response.writeHead(403).end(REFUSAL);
    // Another Host header could reach another site at the same address.
    const { host, pathname, search } = new URL(url);
    const headers = { ...incoming.headers, host };
    const upstream = request({ ...target, method, path: pathname + search, headers, agent: false }, (answer) => {
      pipeline(answer, response.writeHead(Math.max(answer.statusCode ?? 502, 200), answer.headers), () => {});
    });
    upstream.on('error', ({ message }) =>
      response.headersSent ? response.destroy() : response.writeHead(502).end(message),
    );
    response.on('close', () => upstream.destroy());
    incoming.pipe(upstream);
  }
}
