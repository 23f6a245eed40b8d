// An agent that answers as OpenAI's Chat Completions does.

import type { z } from 'zod';
import { Text } from '../bundle/contract.ts';
import { isRow } from '../evidence.ts';
import { type Envelope, EnvelopeOptions, envelopeLine, posting } from './envelope.ts';
import { pathOf } from './http-client.ts';
import { valueAt } from './reply.ts';
import { isChat, type TransportKind } from './transport.ts';

const Options = EnvelopeOptions.extend({ model: Text.default('agent-learning-target') });

function envelopeFor(model: string): Envelope {
  return {
    request: (messages, tools) => ({
      model,
      messages,
      ...(tools.length && { tools: tools.map((tool) => ({ type: 'function', function: tool })), tool_choice: 'auto' }),
    }),
    messageIn: (reply) => valueAt(reply, 'choices.0.message') ?? (isRow(reply.message) ? reply.message : reply),
    encodeCalls: (calls) => calls,
  };
}

export const openaiChat: TransportKind<z.infer<typeof Options>> = {
  key: 'openai_chat',
  summary: "OpenAI's Chat Completions over HTTP",
  isServer: true,
  claims: (contract) => isChat(contract, 'http') && contract.interface.protocol === 'openai_chat',
  options: (contract) => Options.extend({ path: pathOf(contract, '/v1/chat/completions') }),
  connect: (options, request) => envelopeLine(envelopeFor(options.model), posting(options, request), options, request),
};
