// Puts one trial's requests to its source, and keeps what they show.
import { messageOf } from '../../system/errors.ts';
import type { Row, SeenCall } from '../evidence.ts';
import { type Failure, Fault } from '../fault.ts';
import { forcedToolOf, type Stored } from './api.ts';
import { CallLog } from './call-log.ts';
import type { Chat } from './chat.ts';
import { type Answer, complaintIn, errorAnswer, type ModelRequest, type Source } from './source.ts';

export type Observation = {
  /** Those of a conversation, not embeddings and the like. */
  requests: number;
  offeredTools: string[];
  /** Those that were never offered but alone and forced, as a client does to get structured output. */
  forcedTools: string[];
  calls: SeenCall[];
  /** At the finish, the age of the oldest request that had no answer yet. */
  unansweredMs: number;
  /** The first that the agent has not got past: not_recorded, no_key or model_failed. */
  failure: Failure | null;
};

export type AgentRequest = Omit<ModelRequest, 'speaker' | 'chat' | 'number'>;

export const NO_TRIAL = errorAnswer(
  400,
  'no_trial',
  'This request belongs to no scenario that Assay is running. A program that calls its model as it starts needs "between_scenarios": "restart".',
);

export class Observer {
  readonly #log = new CallLog();
  readonly observation: Observation = {
    requests: 0,
    offeredTools: [],
    forcedTools: [],
    calls: this.#log.calls,
    unansweredMs: 0,
    failure: null,
  };
  readonly #stored: Stored = new Map();
  readonly #waits = new Set<{ since: number }>();
  /** One with a `question` is withdrawn once that question has been answered. */
  #failures: { failure: Failure; question?: string }[] = [];
  #isFinished = false;

  /** `leftovers` are the ids of the calls that the trial before left unanswered. */
  constructor(
    private readonly source: Source,
    private readonly leftovers: string[],
  ) {}

  /** Returns its own leftovers. The observation changes no more. */
  finish(): string[] {
    const [oldest] = this.#waits;
    if (oldest) this.observation.unansweredMs = performance.now() - oldest.since;
    this.#isFinished = true;
    return this.#log.calls.filter(({ result }) => result === null).map(({ id }) => id);
  }

  /** Fails the trial, and gives an answer that clients do not retry. */
  refuse(error: unknown, status = 400): Answer {
    const { failure } = error instanceof Fault ? error : new Fault('model', 'model_failed', messageOf(error));
    this.#setFailures([...this.#failures, { failure }]);
    return errorAnswer(status, failure.code, failure.message);
  }

  async answer(request: AgentRequest): Promise<Answer> {
    const { route, body, bytes } = request;
    const chat = this.#chatOf(request);
    if (this.#isFinished || this.#isLeftover(chat)) return NO_TRIAL;
    if (chat) this.#noteRequest(chat, body, bytes);
    const wait = { since: performance.now() };
    this.#waits.add(wait);
    const answer = await this.source
      .answer({ ...request, speaker: 'agent', chat, number: this.observation.requests })
      .finally(() => this.#waits.delete(wait));
    if (this.#isFinished || route.isLookup) return answer;

    // A retry may go to another model, or have a later time in its system prompt.
    const question = (): string => JSON.stringify(chat?.messages ?? body.input ?? body);
    if (answer.status >= 400) {
      const { failure } = new Fault('model', 'model_failed', complaintIn(answer));
      this.#setFailures([...this.#failures, { failure, question: question() }]);
      return answer;
    }
    // An agent may act on the part of a stream that it read before it hung up.
    const isReceived = answer.closing !== undefined || !request.isAbandoned?.();
    if (this.#failures.length && isReceived) {
      const answered = question();
      this.#setFailures(this.#failures.filter((failed) => failed.question !== answered));
    }
    if (route.api && chat && isReceived) {
      route.api.store?.(body, answer.body, this.#stored);
      const calls = route.api
        .replyOf(answer.body)
        .calls.map((call) =>
          chat.tools.some(({ name }) => name === call.tool) ? call : { ...call, isUnoffered: true },
        );
      this.#log.noteIssued(calls, bytes, chat.messages);
    }
    return answer;
  }

  #chatOf({ route, body }: AgentRequest): Chat | null {
    try {
      return route.api?.chatOf(body, this.#stored) ?? null;
    } catch {
      throw new Error(`The agent's request to ${route.path} does not have the messages and tools of that API.`);
    }
  }

  #isLeftover(chat: Chat | null): boolean {
    const id = chat?.messages.at(-1)?.callId;
    return id !== undefined && this.leftovers.includes(id) && !this.#log.hasIssued(id);
  }

  #noteRequest(chat: Chat, body: Row, bytes: Buffer): void {
    const { tools, messages } = chat;
    const { offeredTools, forcedTools } = this.observation;
    const forced = forcedToolOf(body, chat);
    if (!forced) this.observation.forcedTools = forcedTools.filter((tool) => !tools.some(({ name }) => name === tool));
    else if (!offeredTools.includes(forced)) forcedTools.push(forced);
    this.observation.requests += 1;
    for (const { name } of tools) if (!offeredTools.includes(name)) offeredTools.push(name);
    this.#log.noteResults(messages, bytes);
  }

  #setFailures(failures: { failure: Failure; question?: string }[]): void {
    if (this.#isFinished) return;
    // Nothing after one that cannot be withdrawn will ever be first.
    const final = failures.findIndex(({ question }) => question === undefined);
    this.#failures = final < 0 ? failures : failures.slice(0, final + 1);
    this.observation.failure = failures[0]?.failure ?? null;
  }
}
