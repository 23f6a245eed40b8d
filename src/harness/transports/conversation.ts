// The loop that every built-in transport shares.
import { Fault } from '../fault.ts';
import { unlessAborted } from './limits.ts';
import type { CallRequest, Line } from './transport.ts';

export async function converse(line: Line, { user, onTurn, signal }: CallRequest): Promise<void> {
  let isFinished = false;
  try {
    const greeting = await line.open?.();
    if (greeting) onTurn({ role: 'agent', text: greeting, at: Date.now() });
    let heard: string | null = null;
    for (;;) {
      const text: string | null = await unlessAborted(signal, () => user.next(heard));
      if (text === null) break;
      onTurn({ role: 'user', text, at: Date.now() });
      heard = await line.say(text);
      onTurn({ role: 'agent', text: heard, at: Date.now() });
    }
    if (heard === null) throw noTurns();
    isFinished = true;
  } finally {
    await line.close?.(isFinished);
  }
}

export function noTurns(): Fault {
  return new Fault('simulator', 'evidence_missing', 'The call had no turns, so there is nothing to grade');
}
