// No framework at all: what the agent and the model themselves cost, which no contestant can go under.
import assert from 'node:assert';
import { ask, conversations } from './shop.mjs';

const waiting = conversations.values();

async function work() {
  for (const { lines, reply } of waiting) {
    const history = [];
    for (const content of lines) {
      history.push({ role: 'user', content });
      history.push({ role: 'assistant', content: await ask(history) });
    }
    assert.match(history.at(-1).content, new RegExp(reply));
  }
}

await Promise.all(Array.from({ length: Number(process.argv[2]) }, work));
console.log(`${conversations.length} passed`);
