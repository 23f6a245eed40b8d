// The other side of the conversation: a script, or a model that plays a person.
import { render } from '../../system/skills.ts';
import type { Scenario, UserPlan } from '../bundle/scenario.ts';
import type { Turn } from '../evidence.ts';
import { Fault } from '../fault.ts';
import type { Ask } from '../model/ask.ts';
import type { Message } from '../model/chat.ts';
import type { User } from '../transports/transport.ts';
import { auditUser, briefOf, type Part } from './user-audit.ts';

const END_MARK = /[*_`]*\[\s*(?:DONE|STUCK)\s*\][*_`]*/gi;

type Script = Extract<UserPlan, { script: unknown }>['script'];

/** `audit` is for after the call, and throws a Fault if the user did not keep to its part. */
export function userFor({ user: plan, max_turns }: Scenario, ask: Ask): User & { audit(turns: Turn[]): Promise<void> } {
  const user = 'script' in plan ? scriptedUser(plan.script) : modelUser(plan, ask);
  let turns = 0;
  return {
    next: async (heard) => (turns++ < max_turns ? user.next(heard) : null),
    audit: async (transcript) => ('script' in plan ? undefined : auditUser(plan, transcript, ask)),
  };
}

function scriptedUser(script: Script): User {
  const lines = [...script];
  return {
    async next(heard) {
      for (let line = lines.shift(); line !== undefined; line = lines.shift()) {
        if (typeof line === 'string') return line;
        if (heard !== null && new RegExp(line.when, 'i').test(heard)) return line.say;
      }
      if (heard !== null) return null;
      throw new Fault('scenario', 'user_silent', 'Every line of the script has "when", so the user cannot begin');
    },
  };
}

/** To this model the agent is the `user`, and its own words are the `assistant`'s. */
function modelUser(part: Part, ask: Ask): User {
  const messages: Message[] = [];
  let system: string | undefined;
  let hasEnded = false;
  return {
    async next(heard) {
      if (hasEnded) return null;
      system ??= await render('harness/simulated-user.md', briefOf(part));
      // Some APIs refuse an empty message.
      messages.push({ role: 'user', text: heard === null ? '[BEGIN]' : heard.trim() || '[SILENCE]' });
      const { text = '' } = await ask('user', { system, messages: [...messages], tools: [] });
      const words = text.replace(END_MARK, '').trim();
      hasEnded = words !== text.trim();
      if (!words && (!hasEnded || heard === null)) {
        throw new Fault('simulator', 'user_silent', 'The simulated user said nothing');
      }
      messages.push({ role: 'assistant', text: words });
      return words || null;
    },
  };
}
