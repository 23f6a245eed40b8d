import { digestOf } from '../../system/digest.ts';
import { messageOf } from '../../system/errors.ts';
import { isRow, type Row } from '../evidence.ts';
import { Fault } from '../fault.ts';
import { parsed } from '../outcomes.ts';
import { forcedToolOf } from './api.ts';
import type { Chat, Reply, Speaker } from './chat.ts';
import { IMITATIONS } from './imitations.ts';
import { errorAnswer, type Source } from './source.ts';

/** A function in the model's place. It keeps nothing, so any number of trials may share it. */
export function scripted(answer: (chat: Chat, speaker: Speaker) => Reply | Promise<Reply>): Source {
  async function replyTo(chat: Chat, speaker: Speaker): Promise<Reply> {
    try {
      const reply = await answer(chat, speaker);
      if (isReply(reply)) return reply;
      throw new Error(`it must return { text?, calls?: [{ tool, arguments }] }, not ${JSON.stringify(reply)}`);
    } catch (error) {
      throw new Fault('model', 'model_failed', `The model's script failed: ${messageOf(error)}`);
    }
  }

  return {
    defaultModel: () => 'openai/scripted',
    async answer({ route, chat, speaker, body, bytes, number }) {
      const imitate = IMITATIONS[route.path];
      if (imitate) return { status: 200, body: imitate(body) };
      if (!route.api || !chat) return errorAnswer(400, 'not_scripted', `A scripted model has no ${route.path}.`);
      const { text = '', calls = [] } = asAsked(await replyTo(chat, speaker), chat, body);
      // The same in every run, so that recording again changes nothing.
      const stem = `${digestOf(bytes).slice(0, 12)}${number}`;
      const issued = calls.map((call, index) => ({ ...call, id: `call_${stem}_${index}` }));
      return { status: 200, body: route.api.responseOf({ text, calls: issued }, body, stem) };
    },
  };
}

/** A client may ask for structured output by forcing a tool, so a script need not know which way it was asked. */
function asAsked(reply: Reply, chat: Chat, body: Row): Reply {
  const tool = forcedToolOf(body, chat);
  const value = tool && !reply.calls?.length && parsed(reply.text ?? '');
  return tool && isRow(value) ? { calls: [{ tool, arguments: value }] } : reply;
}

function isReply(value: unknown): boolean {
  if (!isRow(value)) return false;
  const { text = '', calls = [] } = value;
  const isCall = (call: unknown): boolean => isRow(call) && typeof call.tool === 'string' && isRow(call.arguments);
  return typeof text === 'string' && Array.isArray(calls) && calls.every(isCall);
}
