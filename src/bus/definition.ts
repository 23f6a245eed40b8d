// What the bus needs to know about a kind of actor. Nothing here performs I/O.
import type { AnyEventObject, AnyStateMachine, ContextFrom, EventFromLogic } from 'xstate';
import type { z } from 'zod';
import type { Address } from './address.ts';

/** Carried out in order, after the transition that asked for them is stored, and at least once. */
export type Command =
  | { do: 'send'; to: Address; event: AnyEventObject }
  | { do: 'spawn'; to: Address; input: unknown }
  | { do: 'enqueue'; queue: string; attempt: number; payload: unknown }
  | { do: 'withdraw'; queue: string; attempt: number };

export type View = Record<string, unknown>;

export type ActorDefinition = {
  kind: string;
  /** Raise it whenever a stored snapshot would no longer fit the machine. */
  version: number;
  machine: AnyStateMachine;
  events: z.ZodType<AnyEventObject>;
  effects: Record<string, (params: never, self: Address) => Command[]>;
  view(context: never): View;
};

type ActionsOf<M extends AnyStateMachine> = Required<NonNullable<Parameters<M['provide']>[0]['actions']>>;

/** An action that takes parameters is an effect, and each needs a translation into commands. */
type EffectsOf<M extends AnyStateMachine> = {
  [Name in keyof ActionsOf<M> as ParamsOf<ActionsOf<M>[Name]> extends object ? Name : never]: (
    params: ParamsOf<ActionsOf<M>[Name]>,
    self: Address,
  ) => Command[];
};

type ParamsOf<Action> = Action extends (args: never, params: infer Params) => void ? Params : never;

export function defineActor<M extends AnyStateMachine>(definition: {
  kind: string;
  version: number;
  machine: M;
  events: z.ZodType<EventFromLogic<M>>;
  effects: EffectsOf<M>;
  /** The part of the context that progress and status show to anyone. */
  view(context: ContextFrom<M>): View;
}): ActorDefinition {
  return definition as ActorDefinition;
}
