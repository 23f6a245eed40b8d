// One world with its model proxy: where a conversation takes place and is observed.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bundle } from './bundle/bundle.ts';
import type { Contract } from './bundle/contract.ts';
import type { Edit } from './bundle/scenario.ts';
import type { Evidence, Row, Snapshot, ToolCall, Turn } from './evidence.ts';
import { type Failure, Fault } from './fault.ts';
import { ModelProxy, type Observation } from './model/proxy.ts';
import { scripted } from './model/scripted.ts';
import type { Source } from './model/source.ts';
import { outcomeOf } from './outcomes.ts';
import { changesBetween } from './stores/changes.ts';
import type { Transport, User } from './transports/transport.ts';
import type { World } from './world/world.ts';
import type { Worlds } from './world/worlds.ts';

const QUOTED_LENGTH = 400;
/** A client that ignores the world's HTTP proxy leaves only its own complaint. */
const NO_NETWORK =
  /ENETUNREACH|EAI_AGAIN|ENOTFOUND|network is unreachable|failure in name resolution|fetch failed|no such host/i;
const LOG_LENGTH = 1_200;
/** A server often tells its caller of an error before it prints the cause. */
const LOG_DELAY_MS = 250;
const STALL_MS = 10_000;
const AT_START = scripted(() => ({ text: 'OK' }));

export type Premises = { bundle: Bundle; transport: Transport; worlds: Worlds; turnTimeoutMs: number };
export type Conversation = { scenario: string; user: User; source: Source; signal: AbortSignal };

export type Conduct = Evidence & Pick<Observation, 'requests' | 'offeredTools'> & { failure: Failure | null };

export class Venue {
  /** Something may still be going on in it, or be broken, so it must not be used again. */
  isSpoilt = false;
  #base: Snapshot | null = null;

  private constructor(
    private readonly premises: Premises,
    readonly world: World,
    private readonly proxy: ModelProxy,
  ) {}

  static async open(premises: Premises): Promise<Venue> {
    const proxy = new ModelProxy();
    return new Venue(premises, await premises.worlds.open(proxy.listener), proxy);
  }

  close(): Promise<void> {
    return this.world.close();
  }

  /** The state before any scenario's setup. */
  async base(): Promise<Snapshot> {
    this.#base ??= await this.prepare([]);
    return this.#base;
  }

  /** `source` answers what programs ask their model as they start, such as the embeddings of an index. */
  async prepare(setup: Edit[], source = AT_START): Promise<Snapshot> {
    let start: Observation | undefined;
    try {
      await this.world
        .reset(setup, () => (start = this.proxy.observe(source)))
        .finally(() => {
          this.proxy.finish();
          // It explains a failed start, and also one that went on without what it had asked for.
          if (start?.failure) throw new Fault('model', start.failure.code, start.failure.message);
        });
      return await this.world.snapshot();
    } catch (error) {
      this.isSpoilt ||= !(error instanceof Fault) || !['scenario', 'model'].includes(error.failure.owner);
      throw error;
    }
  }

  /** `before` is what `prepare` returned. */
  async conduct(before: Snapshot, { source, ...conversation }: Conversation): Promise<Conduct> {
    const { bundle, transport, turnTimeoutMs } = this.premises;
    const [transcript, delegated] = [[] as Turn[], [] as ToolCall[]];
    const observation = this.proxy.observe(source);
    const settleMs = bundle.plan.settle_seconds * 1_000;
    const broke = await transport
      .call({
        ...conversation,
        agent: this.world.agent,
        contract: bundle.contract,
        thread: randomUUID(),
        runTool: (tool, input) => this.#runTool(tool, input, delegated),
        onTurn: (turn) => transcript.push(turn),
        turnTimeoutMs,
      })
      .then(
        () => (settleMs ? sleep(settleMs, null, { signal: conversation.signal }) : null),
        (error: unknown) => (error instanceof Fault ? error.failure : Promise.reject(error)),
      )
      .finally(() => this.proxy.finish());

    const seen = withoutStructuredOutput(observation, bundle.contract);
    const calls = this.#callsIn(seen, delegated);
    const after = await this.world.snapshot().catch((fault: Fault) => fault);
    const unread = after instanceof Fault ? after.failure : null;
    const changes = after instanceof Fault ? [] : changesBetween(before, after);
    // An agent that has given up over its model's error has nothing left to do, unlike one that is still waiting.
    const isOver = broke?.code !== 'agent_timeout' && (!broke || broke.owner === 'model' || observation.failure);
    this.isSpoilt ||= !isOver || unread !== null;
    const { requests, offeredTools } = seen;
    const failure = seen.failure ?? unread ?? stallIn(observation, broke, turnTimeoutMs);
    if (!failure && broke?.owner === 'agent') await sleep(LOG_DELAY_MS);
    return {
      before,
      changes,
      calls,
      transcript,
      requests,
      offeredTools,
      failure: failure ?? this.#blame(broke, calls),
    };
  }

  async #runTool(name: string, input: Row, delegated: ToolCall[]): Promise<string> {
    const { contract } = this.premises.bundle;
    const tool = contract.tools.find((each) => each.name === name);
    const call = { id: `call_${delegated.length + 1}`, tool: name, arguments: input };
    if (tool && ['agent', 'unreachable'].includes(tool.entry.mode))
      throw new Fault(
        'environment',
        'tool_unreachable',
        `the agent left ${name} to its caller, and the contract has no way to run it`,
      );
    const answer = tool
      ? await this.world.callTool(tool, input)
      : { result: `There is no tool ${name}.`, isError: false, isRefusal: true };
    const outcome = answer.isRefusal
      ? 'refused'
      : answer.isError
        ? 'crashed'
        : outcomeOf({ ...call, ...answer }, contract);
    delegated.push({ ...call, result: answer.result, outcome });
    return answer.result;
  }

  /** A call that was left to us passed the proxy too. Our own account of it takes that one's place. */
  #callsIn({ calls }: Observation, delegated: ToolCall[]): ToolCall[] {
    const { contract } = this.premises.bundle;
    const unplaced = [...delegated];
    const placed = calls.flatMap((seen): ToolCall[] => {
      const index = unplaced.findIndex(({ tool }) => tool === seen.tool);
      if (index >= 0) return unplaced.splice(index, 1);
      const { isError: _isError, isUnoffered, ...call } = seen;
      // A model that makes up a tool has broken nothing.
      return [{ ...call, outcome: isUnoffered ? 'refused' : outcomeOf(seen, contract) }];
    });
    return [...placed, ...unplaced];
  }

  /** The agent is blamed only if its world gave it no cause. */
  #blame(broke: Failure | null, calls: ToolCall[]): Failure | null {
    if (broke && broke.owner !== 'agent') return broke;
    const faulty = calls.find(({ outcome }) => outcome === 'crashed' || outcome === 'unseen');
    if (!faulty && !broke) return null;
    const { log, blockedHosts } = this.world.diagnose();
    const hosts = blockedHosts.join(', ') || (NO_NETWORK.test(`${log}\n${broke?.message}`) ? 'the network' : '');
    const kept = hosts && ` It was kept from ${hosts}; give it a stand-in, or see --allow-host.`;
    const printed = log.trim() ? `\nIts output ends: ${log.trim().slice(-LOG_LENGTH)}` : '';
    const fault = (code: string, message: string): Failure =>
      new Fault('environment', code, message + kept + printed).failure;
    if (faulty?.result != null)
      return fault('tool_crashed', `${faulty.tool} crashed: ${faulty.result.slice(0, QUOTED_LENGTH)}`);
    if (faulty && broke) return fault('tool_crashed', `${faulty.tool} never returned: ${broke.message}`);
    if (faulty)
      return fault(
        'tool_unobserved',
        `the agent never gave its model the result of ${faulty.tool} in a tool message, so it cannot be observed.`,
      );
    return (
      broke &&
      (kept ? fault('host_blocked', broke.message) : new Fault('agent', broke.code, broke.message + printed).failure)
    );
  }
}

/** An agent that gives up on a stalled model, or is still waiting for it, is not to blame. */
function stallIn({ unansweredMs }: Observation, broke: Failure | null, turnTimeoutMs: number): Failure | null {
  if (broke?.owner !== 'agent' || unansweredMs < Math.min(STALL_MS, turnTimeoutMs / 2)) return null;
  const message = `The model had not answered for ${Math.round(unansweredMs / 1_000)} s. ${broke.message}`;
  return new Fault('model', 'model_failed', message).failure;
}

/** A forced tool that the contract lacks, and that never gave a result, was only the shape of an answer. */
function withoutStructuredOutput(observation: Observation, { tools }: Contract): Observation {
  const { calls, offeredTools, forcedTools } = observation;
  const isTool = (name: string): boolean =>
    !forcedTools.includes(name) ||
    tools.some((tool) => tool.name === name) ||
    calls.some(({ tool, result }) => tool === name && result !== null);
  return { ...observation, calls: calls.filter(({ tool }) => isTool(tool)), offeredTools: offeredTools.filter(isTool) };
}
