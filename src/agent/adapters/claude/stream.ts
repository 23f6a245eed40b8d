import type { AgentEvent, Exit } from '../../adapter.ts';
import type { AgentOutcome } from '../../outcome.ts';
import { Bill } from './bill.ts';
import { type Client, type Failure, outcomeOf } from './endings.ts';
import { entriesIn, Line, type LineOf } from './lines.ts';

/** Follows the stream-json of one invocation. */
export class Stream {
  readonly bill = new Bill();
  #hasStarted = false;
  #rejections = 0;
  #error: Failure['error'] = null;
  #limit: Failure['limit'] = null;
  /** Null while a turn is under way. One process can have several. */
  #result: LineOf<'result'> | null = null;

  constructor(
    private readonly client: Client,
    private hasHistory: boolean,
  ) {}

  read(raw: unknown): AgentEvent[] {
    const line = Line.safeParse(raw).data;
    switch (line?.type) {
      case 'system':
        return line.subtype === 'init' ? this.#turnBegan(line) : this.#retried(line);
      case 'user':
        return steps(line);
      case 'assistant':
        return [...this.#replied(line), ...steps(line)];
      case 'rate_limit_event': {
        const { status, isUsingOverage, resetsAt } = line.rate_limit_info;
        this.#limit = status === 'rejected' && !isUsingOverage ? { resetsAt } : null;
        return [];
      }
      case 'result':
        this.#result = line;
        return this.bill.turnEnded(
          Object.values(line.model_usage_since_last_result ?? (line.usage ? [line.usage] : [])),
        );
      default:
        return [];
    }
  }

  conclude({ code, stderr }: Exit): AgentOutcome | null {
    const { client, hasHistory } = this;
    const [result, error, limit] = [this.#result, this.#error, this.#limit];
    if (!result) {
      const complaint = this.#hasStarted ? null : /^error: unknown option.*/im.exec(stderr);
      return complaint && { ending: 'unusable', detail: `${client.name} is too old (${complaint[0]}). Update it` };
    }
    const text = result.result ?? result.errors.join('; ');
    if (!result.is_error) return { ending: 'finished', detail: text };
    if (error === 'max_output_tokens' && code === 1)
      return { ending: 'output_limit', detail: `${client.name} gave up with max_output_tokens (${text})` };
    return outcomeOf({ message: text, error, status: result.api_error_status ?? null, limit, hasHistory }, client);
  }

  #turnBegan({ session_id, model }: LineOf<'system'>): AgentEvent[] {
    this.#result = null;
    this.#error = null;
    if (this.#hasStarted) return [];
    this.#hasStarted = true;
    const started: AgentEvent = { type: 'started', conversation: session_id };
    return model ? [started, { type: 'model', model }] : [started];
  }

  /** The first retry may renew a login. Left alone, the others would take three minutes. */
  #retried({ error_status, retry_delay_ms: waitMs }: LineOf<'system'>): AgentEvent[] {
    this.#rejections = error_status === 401 ? this.#rejections + 1 : 0;
    const failure = { message: 'the API answered 401', error: null, status: 401, hasHistory: this.hasHistory };
    if (this.#rejections < 2) return [{ type: 'backing_off', waitMs }];
    return [{ type: 'hopeless', outcome: outcomeOf(failure, this.client) }];
  }

  #replied({ parent_tool_use_id, error, message }: LineOf<'assistant'>): AgentEvent[] {
    if (!parent_tool_use_id) this.#error = error ?? null;
    if (error || message.model === '<synthetic>') return [];
    this.hasHistory = true;
    this.#rejections = 0;
    return message.usage ? this.bill.begun(message.id, message.model, message.usage) : [];
  }
}

function steps(line: LineOf<'user' | 'assistant'>): AgentEvent[] {
  return entriesIn(line).map((entry) => ({ type: 'entry', entry }));
}
