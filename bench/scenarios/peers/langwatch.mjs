// LangWatch Scenario as a plain script, which spares it a test runner. No user simulator or judge is called.
import assert from 'node:assert';
import scenario, { AgentRole } from '@langwatch/scenario';
import { ask, conversations } from './shop.mjs';

const agents = [{ role: AgentRole.AGENT, call: ({ messages }) => ask(messages) }];
const waiting = conversations.values();
let passed = 0;

async function work() {
  for (const { name, lines, reply } of waiting) {
    const script = [
      ...lines.flatMap((content) => [scenario.message({ role: 'user', content }), scenario.agent()]),
      (state) => assert.match(state.lastMessage().content, new RegExp(reply)),
      scenario.succeed(),
    ];
    if ((await scenario.run({ name, description: name, agents, script })).success) passed++;
  }
}

await Promise.all(Array.from({ length: Number(process.argv[2]) }, work));
console.log(`${passed} passed`);
process.exit();
