import { Activity } from '../agent/activity.ts';
import type { AgentEvent, Invocation } from '../agent/adapter.ts';
import type { Agent } from '../agent/agent.ts';
import type { AgentOutcome } from '../agent/outcome.ts';
import { defineActor } from '../bus/definition.ts';
import type { WorkContext } from '../bus/worker.ts';
import { SessionEvent, session, type Usage } from '../machines/session.ts';

export const AGENT_QUEUE = 'agent';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const sessionActor = defineActor({
  kind: 'session',
  version: 1,
  machine: session,
  events: SessionEvent,
  effects: {
    // A Session is one process. If that is lost, its parent starts another Session.
    launch: (payload) => [{ do: 'enqueue', queue: AGENT_QUEUE, attempt: 1, payload }],
    kill: () => [{ do: 'withdraw', queue: AGENT_QUEUE, attempt: 1 }],
    tell: ({ parent, event }) => [{ do: 'send', to: parent, event }],
  },
  view: ({ usage, ending, detail }) => ({ ...usage, ending, detail }),
});

/** The node's side of a Session: runs the Agent, and tells the machine what it does and spends. */
export class SessionRun {
  readonly activity = new Activity((isWaiting) => this.#tell(isWaiting ? 'agent.waiting' : 'agent.answered'));
  #tokens = 0;
  #alarm: NodeJS.Timeout | undefined;

  constructor(
    private readonly work: WorkContext,
    private readonly budgetMs: number,
  ) {}

  async invoke(agent: Agent, invocation: Invocation): Promise<AgentOutcome & { usage: Usage }> {
    this.#watchBudget();
    try {
      const outcome = await agent.run(invocation, this.work.signal, (event) => this.#hear(event));
      return { ...outcome, usage: this.#usage() };
    } finally {
      clearTimeout(this.#alarm);
    }
  }

  #hear(event: AgentEvent): void {
    if (event.type === 'started') this.#tell('agent.started', { conversation: event.conversation });
    if (event.type !== 'tokens' || event.total === this.#tokens) return;
    this.#tokens = event.total;
    this.#tell('agent.progressed');
  }

  #watchBudget(): void {
    const leftMs = this.budgetMs - this.activity.activeMs;
    if (leftMs <= 0) this.#tell('agent.progressed');
    else this.#alarm = setTimeout(() => this.#watchBudget(), Math.min(leftMs, LONGEST_TIMER_MS));
  }

  #tell(type: string, fields: object = {}): void {
    this.work.tell({ type, usage: this.#usage(), ...fields });
  }

  #usage(): Usage {
    return { tokens: this.#tokens, activeMs: this.activity.activeMs };
  }
}
