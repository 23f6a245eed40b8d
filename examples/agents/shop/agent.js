import { readFileSync } from 'node:fs';
import { runTool, toolDefinitions } from './tools.js';

const BASE_URL = process.env.OPENAI_BASE_URL ?? 'https://api.openai.com/v1';
const MODEL = process.env.SHOP_MODEL ?? 'gpt-4.1-mini';
const PROMPT = readFileSync(new URL('prompt.md', import.meta.url), 'utf8');
const MAX_STEPS = 12;

async function complete(messages) {
  const response = await fetch(`${BASE_URL}/chat/completions`, {
    method: 'POST',
    headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}`, 'content-type': 'application/json' },
    body: JSON.stringify({ model: MODEL, messages, tools: toolDefinitions }),
  });
  if (!response.ok) throw new Error(`the model answered ${response.status}: ${await response.text()}`);
  return (await response.json()).choices[0].message;
}

/** Runs the tools that the model asks for, until it has words for the customer. */
export async function answer(conversation) {
  const today = new Date().toISOString().slice(0, 10);
  const messages = [{ role: 'system', content: `${PROMPT}\nToday is ${today}.` }, ...conversation];
  for (let step = 0; step < MAX_STEPS; step++) {
    const message = await complete(messages);
    if (!message.tool_calls?.length) return message.content;
    messages.push(message);
    for (const { id, function: call } of message.tool_calls) {
      messages.push({ role: 'tool', tool_call_id: id, content: runTool(call.name, call.arguments) });
    }
  }
  return 'Sorry, I could not finish that. Please write to support@example.com.';
}
