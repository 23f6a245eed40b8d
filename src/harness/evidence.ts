// What is known of one conversation. Everything here is plain JSON.
export type Row = Record<string, unknown>;

export function isRow(value: unknown): value is Row {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * By collection: a table's name or, in a world of several stores, `store.table`.
 * `key` names the columns that tell rows apart, and is empty if none do.
 */
export type Snapshot = Record<string, { key: string[]; rows: Row[] }>;

/** An added row has no `before`, and a removed one no `after`. `key` is the JSON of its key's values. */
export type Change = { collection: string; key: string; before: Row | null; after: Row | null };

/** A call as it was seen. `result` is null if none came back. */
export type SeenCall = {
  id: string;
  tool: string;
  arguments: Row;
  result: string | null;
  isError: boolean;
  /** The request did not offer this tool, though another may have, as before a hand-off. */
  isUnoffered?: true;
};

export type ToolCall = Omit<SeenCall, 'isError' | 'isUnoffered'> & { outcome: 'ok' | 'refused' | 'crashed' | 'unseen' };

/** `at` is in milliseconds since 1970. */
export type Turn = { role: 'user' | 'agent'; text: string; at: number };

export type Evidence = { before: Snapshot; changes: Change[]; calls: ToolCall[]; transcript: Turn[] };
