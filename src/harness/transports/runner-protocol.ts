// The JSON lines between Assay and the host of a written runner.
import type { Row } from '../evidence.ts';

/** Begins each report, since a program that the runner starts may write to the same stdout. */
export const MARK = '\x1eassay ';

export type Order = { type: 'call'; details: Row } | { type: 'answer'; id: number; value: string | null };

/** `absent` lists the outcome's recordings that are not files with something in them. */
export type Report =
  | { type: 'loaded' }
  | { type: 'next'; id: number; heard: string | null }
  | { type: 'tool'; id: number; tool: string; input: Row }
  | { type: 'done'; outcome: unknown; absent: string[] }
  | { type: 'failed'; isAgents: boolean; message: string };
