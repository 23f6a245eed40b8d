// Hands a provider's stream to the agent event by event, and puts the whole response together on the way.
import { createParser, type EventSourceMessage } from 'eventsource-parser';
import { messageOf } from '../../system/errors.ts';
import type { Secrets } from '../../system/secrets.ts';
import { isRow, type Row } from '../evidence.ts';
import type { Api } from './api.ts';
import { cleanJson, withoutSecrets } from './clean.ts';
import { CHAT } from './routes.ts';
import type { ModelRequest } from './source.ts';

/** With `trouble`, the body is as much as came. */
export type Relayed = { body: unknown; closing: string; trouble: string | null };

const DONE = '[DONE]';

export async function relayStream(
  stream: AsyncIterable<Uint8Array>,
  api: Api,
  request: ModelRequest,
  secrets: Secrets,
): Promise<Relayed> {
  const events: Row[] = [];
  const { stream_options: options } = request.body;
  const hidesUsage = request.route === CHAT && !(isRow(options) && options.include_usage);
  let closing = '';
  let trouble: string | null = null;

  function onEvent({ event: name, data }: EventSourceMessage): void {
    const event = cleanJson(data, secrets);
    if (data === DONE) closing += `data: ${DONE}\n\n`;
    if (!isRow(event) || trouble) return;
    const error = event.error ?? (isRow(event.response) ? event.response.error : null);
    if (error || event.type === 'error') {
      trouble = `The model's stream ended in an error: ${JSON.stringify(error ?? event)}`;
      return;
    }
    events.push(event);
    // Agents that did not ask for usage often read choices[0] of every chunk.
    if (hidesUsage && event.usage && !(Array.isArray(event.choices) && event.choices.length)) return;
    const text = `${name ? `event: ${secrets.redact(name)}\n` : ''}data: ${JSON.stringify(event)}\n\n`;
    if (closing || api.isClosing(event)) closing += text;
    else request.onEvents?.(text);
  }

  const parser = createParser({ onEvent });
  const decoder = new TextDecoder();
  try {
    for await (const chunk of stream) parser.feed(decoder.decode(chunk, { stream: true }));
    parser.feed('\n\n');
  } catch (error) {
    if (!closing) trouble ??= secrets.redact(`The model's stream broke off: ${messageOf(error)}`);
  }
  if (!closing || !events.length) trouble ??= "The model's stream ended before its reply did.";
  return { body: withoutSecrets(api.assemble(events), secrets), closing, trouble };
}
