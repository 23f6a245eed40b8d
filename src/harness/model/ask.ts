// How the simulated user and the judge reach a model. They are recorded and replayed with the agent.
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError } from '../../system/errors.ts';
import type { Row } from '../evidence.ts';
import { Fault } from '../fault.ts';
import { anthropicMessages, messagesRequestOf } from './anthropic-messages.ts';
import type { Api } from './api.ts';
import type { Chat, Reply, Speaker } from './chat.ts';
import { chatRequestOf, openaiChat } from './openai-chat.ts';
import { CHAT, MESSAGES, type Route } from './routes.ts';
import { type Answer, complaintIn, isTransient, type Source } from './source.ts';

export type Ask = (speaker: Speaker, chat: Omit<Chat, 'model'>) => Promise<Reply>;

type Way = { route: Route; api: Api; requestOf(chat: Chat): Row };

const WAYS: Record<string, Way> = {
  anthropic: { route: MESSAGES, api: anthropicMessages, requestOf: messagesRequestOf },
  openai: { route: CHAT, api: openaiChat, requestOf: chatRequestOf },
};
const MAX_ATTEMPTS = 4;
const MAX_PAUSE_MS = 30_000;

/** `model` is "anthropic/NAME" or "openai/NAME". With null, the source chooses. */
export function asking(source: Source, model: string | null): Ask {
  const chosen = model === null ? null : parseModel(model);
  let number = 0;
  return async (speaker, question) => {
    const { name, route, api, requestOf } = chosen ?? parseModel(source.defaultModel(speaker));
    const chat = { ...question, model: name };
    const text = JSON.stringify(requestOf(chat));
    const request = { speaker, route, chat, body: JSON.parse(text), bytes: Buffer.from(text), number: ++number };
    for (let attempt = 1; ; attempt++) {
      const answer = await source.answer(request);
      if (answer.status < 400) {
        const { text, calls } = api.replyOf(answer.body);
        return { text, calls: calls.map(({ tool, arguments: input }) => ({ tool, arguments: input })) };
      }
      if (attempt === MAX_ATTEMPTS || !isTransient(answer))
        throw new Fault('model', 'model_failed', `The ${speaker} got no reply from ${name}. ${complaintIn(answer)}`);
      await sleep(pauseAfter(answer, attempt));
    }
  };
}

function parseModel(model: string): Way & { name: string } {
  const [, provider = '', name = ''] = /^(anthropic|openai)\/(.+)$/.exec(model) ?? [];
  const way = WAYS[provider];
  if (!way) throw new InputError(`The model "${model}" must be given as anthropic/NAME or openai/NAME`);
  return { ...way, name };
}

function pauseAfter({ headers }: Answer, attempt: number): number {
  const asked = Number(headers?.['retry-after']) * 1_000;
  return Math.min(asked >= 0 ? asked : 500 * 2 ** attempt, MAX_PAUSE_MS);
}
