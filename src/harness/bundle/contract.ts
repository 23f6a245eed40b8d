// contract.json: what an agent is and does, as read from its repository.
import { z } from 'zod';

export const Text = z.string().trim().min(1);
export const Name = z.string().regex(/^[a-z0-9][a-z0-9_-]{0,79}$/, 'must be up to 80 of a-z, 0-9, "_" and "-"');
export const Pattern = z.string().refine(isPattern, 'must be a regular expression');
export const Command = z.array(z.string()).min(1);
export const Fields = z.record(z.string(), z.unknown());

/** How a tool's own code is reached. It is never replaced. */
const Entry = z.discriminatedUnion('mode', [
  /** The agent runs it when its model asks. */
  z.strictObject({ mode: z.literal('agent') }),
  /** The agent leaves it to its caller, who posts the arguments as JSON to a service of the world. */
  z.strictObject({ mode: z.literal('service'), service: Name, path: z.string().startsWith('/') }),
  /** The same, but the caller runs a command in the world, with the arguments as JSON on stdin. */
  z.strictObject({ mode: z.literal('command'), command: Command }),
  z.strictObject({ mode: z.literal('unreachable'), remedy: Text }),
]);

export const Tool = z.strictObject({
  name: Text,
  description: z.string(),
  /** A JSON Schema of its arguments. */
  parameters: Fields,
  /** Where its code is, as `file:line`. */
  source: z.string().optional(),
  entry: Entry,
});
export type Tool = z.infer<typeof Tool>;

export const Contract = z.strictObject({
  format: z.literal(1),
  agent: Text,
  summary: Text,
  modality: z.enum(['chat', 'voice', 'browser', 'coding']).default('chat'),
  /** `custom` is any shape of request but the two envelopes. */
  interface: z.strictObject({
    kind: z.enum(['http', 'websocket', 'stdio', 'other']),
    protocol: z.enum(['fi.alk', 'openai_chat', 'custom']),
    path: z.string().optional(),
    notes: z.string().optional(),
  }),
  /** What it must and must not do. */
  rules: z.array(Text).default([]),
  use_cases: z.array(Text).min(1),
  tools: z
    .array(Tool)
    .refine((tools) => new Set(tools.map(({ name }) => name)).size === tools.length, 'two tools have one name'),
  /** A tool's result that matches one of these is the tool saying no, or the tool breaking. */
  refusal_patterns: z.array(Pattern).default([]),
  crash_patterns: z.array(Pattern).default([]),
  /** Its stores, its model and other services, each with the setting that points it elsewhere. */
  dependencies: z
    .array(
      z.strictObject({ name: Text, kind: Text, configured_by: z.string().nullable(), notes: z.string().optional() }),
    )
    .default([]),
  notes: z.string().optional(),
  open_questions: z.array(Text).default([]),
  amendments: z.array(Text).default([]),
});
export type Contract = z.infer<typeof Contract>;

function isPattern(text: string): boolean {
  try {
    return Boolean(new RegExp(text));
  } catch {
    return false;
  }
}
