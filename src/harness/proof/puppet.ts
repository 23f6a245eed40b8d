// Assay plays the agent's model and its user, so that the agent makes chosen calls with its own tools.
import type { Edit } from '../bundle/scenario.ts';
import type { Step, WorldPlan } from '../bundle/world-plan.ts';
import type { Row } from '../evidence.ts';
import type { Chat, Reply } from '../model/chat.ts';
import { scripted } from '../model/scripted.ts';
import { parsed } from '../outcomes.ts';
import type { Conduct, Venue } from '../venue.ts';

const REFERENCE = /^\$call\.([^.]+)\.(.+)$/;

export type Play = {
  setup: Edit[];
  steps: Pick<Step, 'tool' | 'arguments'>[];
  /** What the user says, for as long as there are steps left. */
  lines: string[];
  reply: string;
  /** Called when a step's result has come back. */
  afterStep?(): Promise<void>;
};

/** `told` has the words of the agent's last request to its model. */
export type Played = Conduct & { told: string[] };

/** Fewer calls than steps means that the agent never offered its model the next step's tool. */
export async function play(
  venue: Venue,
  script: Play,
  { asides }: WorldPlan['model'],
  signal: AbortSignal,
): Promise<Played> {
  const { steps, lines, reply, afterStep } = script;
  const results = new Map<string, unknown>();
  let told: string[] = [];
  let [issued, answered, turns, issuedByLastTurn] = [0, 0, 0, 0];

  async function answer({ system, messages, tools }: Chat): Promise<Reply> {
    const last = messages.at(-1);
    const aside = asides.find(({ when }) => new RegExp(when).test(`${system}\n${last?.text ?? ''}`));
    if (aside) return { text: aside.say };
    told = [system, ...messages.map(({ text }) => text)];
    const result = messages.findLast(({ role }) => role === 'tool');
    if (answered < issued && result) {
      results.set(steps[answered++]?.tool ?? '', parsed(result.text));
      await afterStep?.();
    }
    const step = steps[issued];
    if (!step || !tools.some(({ name }) => name === step.tool)) return { text: reply };
    issued++;
    return { calls: [{ tool: step.tool, arguments: withResults(step.arguments, results) as Row }] };
  }

  // An agent may allow only so many calls in a turn, or offer or run a tool only after the user has said more.
  async function next(): Promise<string | null> {
    const mayGoOn = turns === 0 || (answered < steps.length && (turns < lines.length || issued > issuedByLastTurn));
    issuedByLastTurn = issued;
    return mayGoOn ? (lines[turns++] ?? 'Please go ahead.') : null;
  }

  const conduct = await venue.conduct(await venue.prepare(script.setup), {
    scenario: 'probe',
    user: { next },
    source: scripted(answer),
    signal,
  });
  return { ...conduct, told };
}

function withResults(value: unknown, results: Map<string, unknown>): unknown {
  if (Array.isArray(value)) return value.map((each) => withResults(each, results));
  if (value && typeof value === 'object')
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, withResults(each, results)]));
  const [, tool, path] = (typeof value === 'string' && REFERENCE.exec(value)) || [];
  if (!tool || !path) return value;
  return path.split('.').reduce((within, field) => (within as Row | undefined)?.[field], results.get(tool)) ?? null;
}
