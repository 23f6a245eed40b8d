// What passes between the Examiner and its process, as lines of JSON.
import type { Edit } from '../bundle/scenario.ts';
import type { Evidence, Row, Snapshot } from '../evidence.ts';

export type Role = 'check' | 'ready' | 'setup';

/** One function of the bundle to call, with all that it is given but the snapshot. */
export type Task = Omit<Evidence, 'before'> & { role: Role; path: string; expected: Row; edits: Edit[] };

/** A snapshot stays until the next. In it, null stands for a collection that is as it was last sent. */
export type Request = { task: Task } | { snapshot: Record<string, Snapshot[string] | null> };

export type Answer =
  | { kind: 'yes'; edits: Edit[] }
  | { kind: 'no' | 'broken'; reason: string }
  | { kind: 'false' }
  | { kind: 'other'; value: string };

/** `isSpoilt` if the code left something running, which could disturb the next. */
export type Response = { answer: Answer; isSpoilt: boolean };

/** Begins each response, so that what the code itself prints can be told apart. */
export const RESPONSE_MARK = '\u001eassay ';
