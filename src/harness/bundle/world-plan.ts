// world.json: how to build and start the agent, and what it finds around it.
import { z } from 'zod';
import { Command, Fields, Name, Pattern, Text } from './contract.ts';

/** A file of the bundle that a world may see. The checks and scenarios lie outside this folder. */
const WorldFile = z.string().regex(/^world\/(?!(.*\/)?\.\.(\/|$))./, 'must be a path in world/');

/**
 * `command` and `env` may hold {{PORT}}, {{MODEL_URL}}, {{STORE:name}}, {{URL:name}} for a service or stand-in,
 * {{DATA}} for a folder that each reset empties, and {{FILES}} for the bundle's world/.
 */
const Program = z.strictObject({
  command: Command,
  /** Within the repository. */
  cwd: z.string().default('.'),
  env: z.record(z.string(), z.string()).default({}),
  /** For a program that cannot be told its port. */
  port: z.int().min(1).max(65_535).optional(),
  /** It is ready once this answers with a status under 500; without one, once its port is open. */
  health_path: z.string().startsWith('/').optional(),
  start_seconds: z.number().positive().max(3_600).default(60),
  /** `keep` is only for a program that remembers nothing outside the stores and the conversation's own thread. */
  between_scenarios: z.enum(['restart', 'keep']).default('restart'),
});
export type Program = z.infer<typeof Program>;

export const StorePlan = z.strictObject({
  kind: Text,
  /** Applied in order: SQL, or JSON for state that is not in a database. */
  files: z.array(WorldFile).default([]),
  /** Where in the repository the agent expects the store's file, if it cannot be told. */
  path: z.string().optional(),
  /** Collections whose changes mean nothing, such as a log. */
  ignore: z.array(z.string()).default([]),
});
export type StorePlan = z.infer<typeof StorePlan>;

export const Step = z.strictObject({
  tool: Text,
  /** A value of "$call.TOOL.FIELD" is that field of the tool's latest result. */
  arguments: Fields.default({}),
  expect: z.enum(['ok', 'refused']).default('ok'),
});
export type Step = z.infer<typeof Step>;

export const WorldPlan = z.strictObject({
  format: z.literal(1),
  /** Shell commands, run once in a copy of the repository, with the network. */
  build: z.array(Text).default([]),
  agent: Program,
  services: z.record(Name, Program).default({}),
  stores: z.record(Name, StorePlan).default({}),
  /** In place of a third party's API. Its state is a store like any other. */
  stand_ins: z.record(Name, z.strictObject({ module: WorldFile, state: WorldFile.optional() })).default({}),
  /** How long after its last reply the agent may still be writing. */
  settle_seconds: z.number().min(0).max(60).default(0),
  model: z
    .strictObject({
      /** What may differ between a request and its recording: a field, or any text that matches. */
      volatile: z.array(z.union([z.strictObject({ field: Text }), z.strictObject({ pattern: Pattern })])).default([]),
      /** While Assay plays the model, the answers to requests that are not about tools, such as a guardrail's. */
      asides: z.array(z.strictObject({ when: Pattern, say: z.string() })).default([]),
    })
    .prefault({}),
  /** Together they must make every tool succeed at least once. */
  probes: z.array(z.strictObject({ name: Text, steps: z.array(Step).min(1) })).default([]),
});
export type WorldPlan = z.infer<typeof WorldPlan>;
