// HTTP with requests of the agent's own shape.
import { z } from 'zod';
import type { Contract } from '../bundle/contract.ts';
import { FORMATS } from './events.ts';
import { HttpClient, pathOf } from './http-client.ts';
import { askFor, capturedBy, hasOneBody, ONE_BODY, runSteps, Step, Steps } from './http-step.ts';
import { checkReading, Reading } from './reply.ts';
import { checkTemplates, TemplateOptions, Values } from './template.ts';
import { isChat, type TransportKind } from './transport.ts';

const Options = Step.extend({
  ...TemplateOptions.shape,
  setup: Steps,
  before_turn: Steps,
  reply: Reading.extend({ format: z.enum(FORMATS).default('json') }),
});
type Options = z.infer<typeof Options>;

function options(contract: Contract): z.ZodType<Options> {
  return Options.extend({ path: pathOf(contract) })
    .refine(hasOneBody, ONE_BODY)
    .superRefine((given, context) => {
      const { setup, before_turn, path, headers, body, form } = given;
      const captured = capturedBy([...setup, ...before_turn, given]);
      checkTemplates(given, { opening: setup, eachTurn: [before_turn, path, headers, body, form], captured }, context);
      checkReading(given.reply, context);
    });
}

export const http: TransportKind<Options> = {
  key: 'http',
  summary: 'HTTP requests of any shape, from templates',
  isServer: true,
  claims: (contract) => isChat(contract, 'http') && contract.interface.protocol === 'custom',
  options,
  connect(given, request) {
    const client = new HttpClient(request);
    const values = new Values(given, request.thread);
    return {
      async open() {
        await runSteps(client, given.setup, values.current);
        return null;
      },
      async say(text) {
        values.userSays(text);
        await runSteps(client, given.before_turn, values.current);
        return values.agentSays(await askFor(client, given, given.reply, values.current));
      },
    };
  },
};
