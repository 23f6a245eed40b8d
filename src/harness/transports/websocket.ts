// WebSocket: the fi.alk envelope as a frame, or frames of the agent's own shape.
import { z } from 'zod';
import type { Contract } from '../bundle/contract.ts';
import { EnvelopeOptions, envelopeLine } from './envelope.ts';
import { eventOf, Meter } from './events.ts';
import { fiAlkEnvelope } from './fi-alk.ts';
import { Headers, HttpClient, Path, pathOf } from './http-client.ts';
import { capturedBy, fillAddress, runSteps, Steps } from './http-step.ts';
import { awaitAgent } from './limits.ts';
import { Captures, capture, checkReading, Gatherer, Reading } from './reply.ts';
import { AgentSocket } from './socket.ts';
import { checkTemplates, fillMessage, TemplateOptions, Values } from './template.ts';
import { type CallRequest, isChat, type Line, type TransportKind } from './transport.ts';

const Templated = TemplateOptions.extend({
  path: Path,
  headers: Headers,
  setup: Steps,
  hello: z.array(z.json()).default([]),
  greets: z.boolean().default(false),
  send: z.json().default('{{message}}'),
  capture: Captures,
  reply: Reading.extend({ format: z.enum(['json', 'text']).default('json') }),
});
type Templated = z.infer<typeof Templated>;

function options(contract: Contract): z.ZodType<EnvelopeOptions | Templated> {
  if (contract.interface.protocol === 'fi.alk') return EnvelopeOptions.extend({ path: pathOf(contract) });
  return Templated.extend({ path: pathOf(contract) }).superRefine((given, context) => {
    const { setup, path, headers, hello, send } = given;
    const captured = capturedBy([...setup, given]);
    checkTemplates(given, { opening: [setup, path, headers, hello], eachTurn: send, captured }, context);
    checkReading(given.reply, context);
  });
}

/** Each request has a connection of its own, since such an agent may close after one reply. */
function enveloped(given: EnvelopeOptions, request: CallRequest): Line {
  async function exchange(body: string): Promise<string> {
    const socket = await AgentSocket.open(request, given.path, given.headers);
    let reply: string | undefined;
    try {
      socket.send(body);
      reply = await awaitAgent(request, () => socket.receive());
      return reply;
    } finally {
      await socket.close(reply !== undefined);
    }
  }
  return envelopeLine(fiAlkEnvelope(request), exchange, given, request);
}

function templated(given: Templated, request: CallRequest): Line {
  const values = new Values(given, request.thread);
  let socket: AgentSocket;

  function listen(): Promise<string> {
    const gatherer = new Gatherer(given.reply);
    const meter = new Meter();
    const read = async (): Promise<string> => {
      for (;;) {
        const event = eventOf(await socket.receive());
        meter.add(Buffer.byteLength(event.data));
        capture(event, given.capture, values.current);
        if (gatherer.add(event, true)) return gatherer.text();
      }
    };
    return awaitAgent(request, read, () => gatherer.hint());
  }

  return {
    async open() {
      const client = new HttpClient(request);
      await runSteps(client, given.setup, values.current);
      const { path, headers } = fillAddress(given, values.current);
      socket = await AgentSocket.open(request, path, client.withCookies(path, headers));
      for (const frame of given.hello) socket.send(fillMessage(frame, values.current));
      return given.greets ? listen() : null;
    },
    async say(text) {
      values.userSays(text);
      socket.send(fillMessage(given.send, values.current));
      return values.agentSays(await listen());
    },
    close: async (isFinished) => socket?.close(isFinished),
  };
}

export const websocket: TransportKind<EnvelopeOptions | Templated> = {
  key: 'websocket',
  summary: 'a WebSocket, with fi.alk frames or frames from templates',
  isServer: true,
  claims: (contract) => isChat(contract, 'websocket') && contract.interface.protocol !== 'openai_chat',
  options,
  connect: (given, request) => ('send' in given ? templated(given, request) : enveloped(given, request)),
};
