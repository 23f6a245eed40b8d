// An agent that talks on stdin and stdout.
import { stripVTControlCharacters } from 'node:util';
import { z } from 'zod';
import { Pattern } from '../bundle/contract.ts';
import { Fault } from '../fault.ts';
import { Child } from './child.ts';
import { type Event, eventOf, eventsOf, joined } from './events.ts';
import { awaitAgent } from './limits.ts';
import { Captures, capture, checkReading, Gatherer, Reading } from './reply.ts';
import { checkTemplates, fillMessage, fillText, namesIn, TemplateOptions, Values } from './template.ts';
import { type CallRequest, isChat, type Line, type TransportKind } from './transport.ts';

/** A prompt is looked for only this far back, so that a long reply is not searched again with each piece. */
const PROMPT_WINDOW = 512;

const Options = TemplateOptions.extend({
  process: z.enum(['per_call', 'per_turn']).default('per_call'),
  args: z.array(z.string()).default([]),
  send: z.json().optional(),
  prompt: Pattern.optional(),
  capture: Captures,
  reply: Reading.extend({ format: z.enum(['text', 'json', 'ndjson']).default('text'), join: z.string().optional() })
    .transform((reply) => ({ ...reply, join: reply.join ?? (reply.format === 'text' ? '\n' : '') }))
    .prefault({}),
})
  .transform((given) => {
    const isInArgs = namesIn(given.args).some((name) => name === 'message' || name === 'messages');
    return { ...given, send: given.send ?? (isInArgs ? '' : '{{message}}') };
  })
  .superRefine((given, context) => {
    const { process, args, send, prompt, reply } = given;
    const templates =
      process === 'per_turn' ? { opening: [], eachTurn: [args, send] } : { opening: args, eachTurn: send };
    checkTemplates(given, { ...templates, captured: Object.keys(given.capture) }, context);
    checkReading(reply, context);
    if (prompt === undefined) return;
    if (process === 'per_turn' || reply.format !== 'text' || reply.until) {
      context.addIssue('"prompt" is only for a per_call process that replies in text, with no "until"');
    }
    if (new RegExp(prompt).test('')) context.addIssue('"prompt" must not match nothing');
  });
type Options = z.infer<typeof Options>;

/** Words that begin with a dash get a space in front, so that the program cannot take them for an option. */
function fillArguments(args: string[], values: Values): string[] {
  return args.map((template, index) => {
    const filled = fillText(template, values.current).replaceAll('\0', '');
    const isMistakable = filled.startsWith('-') && !template.startsWith('-') && !args.slice(0, index).includes('--');
    return isMistakable ? ` ${filled}` : filled;
  });
}

function plain(output: string): string {
  return stripVTControlCharacters(output).replaceAll('\r\n', '\n');
}

async function died(child: Child): Promise<Fault> {
  return new Fault('agent', 'agent_died', `The agent ${await child.obituary()}`);
}

function perTurn(given: Options, request: CallRequest): Line {
  const values = new Values(given, request.thread);
  return {
    async say(text) {
      values.userSays(text);
      const child = new Child(await request.agent.start(fillArguments(given.args, values)));
      const read = async (): Promise<string> => {
        const output = await joined(child.output);
        if ((await child.process.exited) !== 0) throw await died(child);
        const gatherer = new Gatherer(given.reply);
        for await (const event of eventsOf([plain(output).trim()], given.reply.format)) {
          capture(event, given.capture, values.current);
          if (gatherer.add(event)) break;
        }
        return gatherer.text();
      };
      try {
        child.process.stdin.end(given.send === '' ? '' : `${fillMessage(given.send, values.current)}\n`);
        return values.agentSays(await awaitAgent(request, read));
      } finally {
        await child.stop(false);
      }
    },
  };
}

/** Cuts the output wherever it pauses on `ending`, and where the agent leaves in good order. */
async function* piecesOf(child: Child, ending: string, seen: { tail: string }): AsyncGenerator<Event> {
  const end = new RegExp(`(?:${ending})[ \\t]*$(?![^])`, 'm');
  let output = '';
  for await (const chunk of child.output) {
    output += chunk;
    seen.tail = (seen.tail + chunk).slice(-PROMPT_WINDOW);
    const match = end.exec(plain(seen.tail));
    if (!match) continue;
    const piece = plain(output);
    output = seen.tail = '';
    yield eventOf(piece.slice(0, piece.length - match[0].length).trim());
  }
  if (output.trim() && (await child.exitSoon()) === 0) yield eventOf(plain(output).trim());
}

function perCall(given: Options, request: CallRequest): Line {
  const { prompt, reply } = given;
  const values = new Values(given, request.thread);
  const seen = { tail: '' };
  let child: Child;
  let events: AsyncGenerator<Event>;

  async function nextEvent(): Promise<Event> {
    const next = await events.next();
    if (next.done) throw await died(child);
    return next.value;
  }

  const hint = (): string => (seen.tail ? `. Its output ends: ${JSON.stringify(seen.tail)}` : '');

  return {
    async open() {
      child = new Child(await request.agent.start(fillArguments(given.args, values)));
      const isByLine = reply.format !== 'text' || reply.until || reply.where;
      events = prompt || !isByLine ? piecesOf(child, prompt ?? '\\n', seen) : eventsOf(child.output, 'ndjson');
      // What comes before the first prompt is a banner.
      if (prompt) capture(await awaitAgent(request, nextEvent, hint), given.capture, values.current);
      return null;
    },
    async say(text) {
      values.userSays(text);
      child.meter.reset();
      // A second line would be a second turn.
      child.process.stdin.write(`${fillMessage(given.send, values.current).replace(/[\r\n]+/g, ' ')}\n`);
      const gatherer = new Gatherer(reply);
      const read = async (): Promise<string> => {
        for (;;) {
          const event = await nextEvent();
          if (!prompt && !event.data) continue;
          capture(event, given.capture, values.current);
          if (gatherer.add(event, true) || prompt) return gatherer.text();
        }
      };
      return values.agentSays(await awaitAgent(request, read, () => hint() || gatherer.hint()));
    },
    close: async (isFinished) => child?.stop(isFinished),
  };
}

export const stdio: TransportKind<Options> = {
  key: 'stdio',
  summary: 'stdin and stdout: a line, a prompt or a process for each turn',
  isServer: false,
  claims: (contract) => isChat(contract, 'stdio') && contract.interface.protocol === 'custom',
  options: () => Options,
  connect: (given, request) => (given.process === 'per_turn' ? perTurn : perCall)(given, request),
};
