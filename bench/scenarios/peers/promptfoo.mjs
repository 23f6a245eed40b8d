// One test a conversation, played by a function provider. promptfoo's `_conversation` would run them one at a time.
import { ask, conversations } from './shop.mjs';

async function play(_prompt, { vars }) {
  const history = [];
  for (const content of conversations[vars.index].lines) {
    history.push({ role: 'user', content });
    history.push({ role: 'assistant', content: await ask(history) });
  }
  return { output: history.at(-1).content };
}

export default {
  prompts: ['{{index}}'],
  providers: [play],
  tests: conversations.map(({ reply }, index) => ({ vars: { index }, assert: [{ type: 'regex', value: reply }] })),
};
