// What both peers need: the scripted conversations, and a client of the agent.
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { json } from 'node:stream/consumers';

export const conversations = JSON.parse(readFileSync('conversations.json', 'utf8'));

/** Through node:http, which keeps connections alive and costs less than fetch. */
export async function ask(history) {
  const body = JSON.stringify({ messages: history.map(({ role, content }) => ({ role, content })) });
  const response = await new Promise((resolve, reject) => {
    request(process.env.AGENT_URL, { method: 'POST' }, resolve).on('error', reject).end(body);
  });
  return (await json(response)).choices[0].message.content;
}
