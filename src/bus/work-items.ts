import type { AnyEventObject } from 'xstate';
import { type Address, pathOf } from './address.ts';
import type { Link } from './link.ts';
import type { NodeId } from './membership.ts';
import { Table } from './table.ts';

export type Ticket = { queue: string; owner: Address; attempt: number };

/** A long effect. It runs at most once: after a loss, its owner decides whether to queue another attempt. */
export type OpenItem = { format: 1; ticket: Ticket } & (
  | { state: 'queued'; payload: unknown }
  | { state: 'claimed'; holder: NodeId; payload: unknown }
  | { state: 'settled'; holder: NodeId; ending: AnyEventObject }
);

/** A closed item stays as a marker, so that a repeated `enqueue` cannot run it again. */
export type WorkItem = OpenItem | { format: 1; state: 'closed' };
export const CLOSED: WorkItem = { format: 1, state: 'closed' };

export class WorkItems extends Table<WorkItem> {
  constructor(link: Link) {
    super(link, 'work');
  }

  async enqueue(ticket: Ticket, payload: unknown): Promise<void> {
    await this.swap(keyOf(ticket), { format: 1, ticket, state: 'queued', payload }, 0);
  }

  /** Its holder sees the change and stops. The owner hears no more of it, bar what is already in the mail. */
  async withdraw(ticket: Ticket): Promise<void> {
    await this.put(keyOf(ticket), CLOSED);
  }
}

function keyOf({ queue, owner, attempt }: Ticket): string {
  return `${queue}.${pathOf(owner)}.${attempt}`;
}
