// LangWatch Scenario as a plain script, which spares it a test runner. Its user only says the script, and there is no judge.
import assert from 'node:assert';
import { registerHooks } from 'node:module';
import { ask, conversations } from './shop.mjs';

// It imports files of this package without their endings, which only a bundler or test runner accepts.
registerHooks({
  resolve: (name, context, next) => next(name.replace(/^@elevenlabs\/elevenlabs-js\/[^.]+$/, '$&.js'), context),
});
const { default: scenario, AgentRole } = await import('@langwatch/scenario');

const agents = [{ role: AgentRole.AGENT, call: ({ messages }) => ask(messages) }, scenario.userSimulatorAgent()];
const waiting = conversations.values();
let passed = 0;

async function work() {
  for (const { name, lines, reply } of waiting) {
    const script = [
      ...lines.flatMap((content) => [scenario.user(content), scenario.agent()]),
      (state) => assert.match(state.lastMessage().content, new RegExp(reply)),
      scenario.succeed(),
    ];
    if ((await scenario.run({ name, description: name, agents, script })).success) passed++;
  }
}

await Promise.all(Array.from({ length: Number(process.argv[2]) }, work));
console.log(`${passed} passed`);
process.exit();
