// An operation as an MCP tool: its flags are the tool's properties, and a call is turned back into a command line.
import { z } from 'zod';
import type { Operation } from './operation.ts';

/** The property for the words after `--`. */
const REST = 'command';

export function toolOf(name: string, { about, flags }: Operation): object {
  const { properties = {}, required = [] } = z.toJSONSchema(flags, { io: 'input' });
  const renamed = (flag: string): string => (flag === '--' ? REST : flag);
  const inputSchema = {
    type: 'object',
    properties: Object.fromEntries(Object.entries(properties).map(([flag, schema]) => [renamed(flag), schema])),
    required: required.map(renamed),
    additionalProperties: false,
  };
  return { name, description: about, inputSchema };
}

/** Models write null or false for what they mean to leave out. */
export function argvOf(tool: string, { [REST]: rest, ...flags }: Record<string, unknown>): string[] {
  const wordsOf = (value: unknown): unknown[] => [value].flat().filter((each) => (each ?? false) !== false);
  const written = Object.entries(flags).flatMap(([flag, values]) =>
    wordsOf(values).map((value) => (value === true ? `--${flag}` : `--${flag}=${textOf(value)}`)),
  );
  return [`--kind=${tool}`, ...written, ...(wordsOf(rest).length ? ['--', ...wordsOf(rest).map(textOf)] : [])];
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}
