// The fi.alk envelope, over HTTP.
import { type Envelope, EnvelopeOptions, envelopeLine, posting } from './envelope.ts';
import { pathOf } from './http-client.ts';
import { type CallRequest, isChat, type TransportKind } from './transport.ts';

export function fiAlkEnvelope({ thread, scenario }: CallRequest): Envelope {
  return {
    request: (messages, tools, turn) => ({
      thread_id: thread,
      execution_id: thread,
      turn_index: turn,
      scenario_name: scenario,
      // These three would show the agent the answer.
      persona: null,
      situation: null,
      expected_outcome: null,
      messages,
      new_message: messages.at(-1),
      tools,
      metadata: {},
    }),
    messageIn: (reply) => reply,
    encodeCalls: (calls) => JSON.stringify(calls),
  };
}

export const fiAlk: TransportKind<EnvelopeOptions> = {
  key: 'fi.alk',
  summary: 'the fi.alk envelope over HTTP',
  isServer: true,
  claims: (contract) => isChat(contract, 'http') && contract.interface.protocol === 'fi.alk',
  options: (contract) => EnvelopeOptions.extend({ path: pathOf(contract) }),
  connect: (options, request) => envelopeLine(fiAlkEnvelope(request), posting(options, request), options, request),
};
