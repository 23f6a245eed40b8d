import { digestOf } from '../../system/digest.ts';
import { messageOf } from '../../system/errors.ts';
import { Fault } from '../fault.ts';
import { isRow } from './api.ts';
import type { Chat, Reply, Speaker } from './chat.ts';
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
      if (!route.api || !chat)
        return errorAnswer(400, 'not_scripted', `A scripted model only holds conversations; it has no ${route.path}.`);
      const { text = '', calls = [] } = await replyTo(chat, speaker);
      // The same in every run, so that recording again changes nothing.
      const stem = `${digestOf(bytes).slice(0, 12)}${number}`;
      const issued = calls.map((call, index) => ({ ...call, id: `call_${stem}_${index}` }));
      return { status: 200, body: route.api.responseOf({ text, calls: issued }, body, stem) };
    },
  };
}

function isReply(value: unknown): boolean {
  if (!isRow(value)) return false;
  const { text = '', calls = [] } = value;
  const isCall = (call: unknown): boolean => isRow(call) && typeof call.tool === 'string' && isRow(call.arguments);
  return typeof text === 'string' && Array.isArray(calls) && calls.every(isCall);
}
