// One letter applied to one actor, as a pure function. The host stores the result before anything acts on it.
import {
  type AnyEventObject,
  type AnyMachineSnapshot,
  createActor,
  initialTransition,
  type Snapshot,
  type StateValue,
  transition,
} from 'xstate';
import { describeIssues } from '../system/files.ts';
import type { Address } from './address.ts';
import type { ActorDefinition, Command, View } from './definition.ts';
import type { Letter, Stamp } from './envelope.ts';

/** Repeats come from a sender's latest outbox, so only recent senders need remembering. */
const REMEMBERED_SENDERS = 64;

export type Timer = { id: string; at: number; event: AnyEventObject };
export type Announcement = { at: number; event: string; problem: string | null };

/** All that is stored of an actor. One compare-and-set write replaces it whole. */
export type ActorRecord = {
  format: 1;
  version: number;
  snapshot: Snapshot<unknown> & { value: StateValue; context: unknown };
  /** The mailbox sequence of the last letter applied. */
  applied: number;
  seen: Stamp[];
  timers: Timer[];
  /** How many progress messages, and how many commands, there have been, these included. */
  announced: number;
  issued: number;
  announcement: Announcement | null;
  outbox: Command[];
};

export type Actor = { record: ActorRecord; live: AnyMachineSnapshot };
export type ActorState = { state: string; done: boolean; data: View };
export type Turn = { definition: ActorDefinition; self: Address; sequence: number; now: number };

type Action = { type: string; params: unknown };

export function restore(definition: ActorDefinition, record: ActorRecord): Actor {
  if (record.format !== 1 || record.version !== definition.version) {
    throw new Error(`a stored ${definition.kind} has version ${record.version}; this one reads ${definition.version}`);
  }
  const live: AnyMachineSnapshot = createActor(definition.machine, { snapshot: record.snapshot }).getSnapshot();
  if (live.status === 'error') throw live.error;
  return { record, live };
}

export function spawn(turn: Turn, input: unknown): Actor {
  const blank = { format: 1, version: turn.definition.version, seen: [], timers: [], announced: 0, issued: 0 };
  const [live, actions] = initialTransition(turn.definition.machine, input);
  return advance(turn, blank as unknown as ActorRecord, 'spawned', live, actions);
}

/** Throws if the letter holds no event of this machine, or makes it throw. */
export function step(turn: Turn, actor: Actor, letter: Letter): Actor {
  const { record } = actor;
  if (letter.is === 'spawn') return skip(turn, actor);
  if (letter.is === 'wake') {
    const timer = dueTimer(record, turn.now);
    return timer ? fire(turn, withoutTimer(actor, timer), timer.event, 'timer') : skip(turn, actor);
  }
  const { sender, count } = letter.stamp;
  if (record.seen.some((stamp) => stamp.sender === sender && stamp.count >= count)) return skip(turn, actor);
  const event = turn.definition.events.safeParse(letter.event);
  if (!event.success) throw new Error(`"${letter.event.type}" is not valid here: ${describeIssues(event.error)}`);
  const seen = [...record.seen.filter((stamp) => stamp.sender !== sender), letter.stamp].slice(-REMEMBERED_SENDERS);
  return fire(turn, { ...actor, record: { ...record, seen } }, event.data, event.data.type);
}

/** Leaves the machine as it was and announces the problem. A timer that caused it does not fire again. */
export function setAside(turn: Turn, actor: Actor, letter: Letter | null, problem: string): Actor {
  const timer = letter?.is === 'wake' ? dueTimer(actor.record, turn.now) : null;
  const { record, live } = skip(turn, timer ? withoutTimer(actor, timer) : actor);
  const announcement = { at: turn.now, event: 'mail.set_aside', problem };
  return { live, record: { ...record, announcement, announced: record.announced + 1 } };
}

export function describe(definition: ActorDefinition, { snapshot }: ActorRecord): ActorState {
  const data = definition.view(snapshot.context as never);
  return { state: innermost(snapshot.value), done: snapshot.status === 'done', data };
}

function innermost(value: StateValue): string {
  return typeof value === 'string' ? value : innermost(Object.values(value)[0] ?? '');
}

function dueTimer({ timers: [earliest] }: ActorRecord, now: number): Timer | null {
  return earliest && earliest.at <= now ? earliest : null;
}

function withoutTimer({ record, live }: Actor, timer: Timer): Actor {
  return { live, record: { ...record, timers: record.timers.filter((other) => other !== timer) } };
}

function skip({ sequence }: Turn, { record, live }: Actor): Actor {
  return { live, record: { ...record, applied: sequence, announcement: null, outbox: [] } };
}

function fire(turn: Turn, actor: Actor, event: AnyEventObject, name: string): Actor {
  const [live, actions] = transition(turn.definition.machine, actor.live, event);
  if (live === actor.live && actions.length === 0) return skip(turn, actor);
  return advance(turn, actor.record, name, live, actions);
}

function advance(turn: Turn, before: ActorRecord, event: string, live: AnyMachineSnapshot, actions: Action[]): Actor {
  if (live.status === 'error') throw live.error;
  const outbox = actions.flatMap((action) => commandsFor(turn, action));
  const timers = actions.reduce((armed, action) => updateTimers(armed, action, turn.now), before.timers);
  const record: ActorRecord = {
    ...before,
    snapshot: turn.definition.machine.getPersistedSnapshot(live) as ActorRecord['snapshot'],
    applied: turn.sequence,
    timers: live.status === 'done' ? [] : timers,
    announced: before.announced + 1,
    issued: before.issued + outbox.length,
    announcement: { at: turn.now, event, problem: null },
    outbox,
  };
  return { record, live };
}

function commandsFor({ definition, self }: Turn, { type, params }: Action): Command[] {
  if (type.startsWith('xstate.')) return [];
  const effect = definition.effects[type];
  if (!effect) throw new Error(`${definition.kind} names an effect that it lacks: ${type}`);
  return effect(params as never, self);
}

function updateTimers(timers: Timer[], { type, params }: Action, now: number): Timer[] {
  if (type === 'xstate.cancel') return timers.filter(({ id }) => id !== (params as { sendId: string }).sendId);
  if (type !== 'xstate.raise') return timers;
  const { id, delay, event } = params as { id: string; delay?: number; event: AnyEventObject };
  if (delay === undefined) return timers;
  return [...timers, { id, at: now + delay, event }].sort((a, b) => a.at - b.at);
}
