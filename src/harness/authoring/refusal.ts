// environment-refusal.json: why no world can be built for an agent as it is, and what its makers could change.
import { lstatSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { InputError, messageOf } from '../../system/errors.ts';
import { readJsonFile, replaceFile } from '../../system/files.ts';
import { Contract, Text } from '../bundle/contract.ts';
import { type BundleFiles, jsonFile, parseFile } from './bundle-files.ts';
import type { Studio } from './studio.ts';

export const Obstacle = z.strictObject({ tool: Text, remedy: Text });
export type Obstacle = z.infer<typeof Obstacle>;

const HEADING = { format: 1, owner: 'agent', code: 'environment_not_buildable', retryable: false } as const;

export const Refusal = z.object({
  format: z.literal(HEADING.format),
  owner: z.literal(HEADING.owner),
  code: z.literal(HEADING.code),
  retryable: z.literal(HEADING.retryable),
  problems: z.array(Obstacle).min(1),
  /** Of the repository and the contract. */
  basis: z.string(),
});
export type Refusal = z.infer<typeof Refusal>;

export const refusalPath = (out: string): string => join(out, 'environment-refusal.json');

/** Null only if there is no such file. */
export async function readRefusal(out: string): Promise<Refusal | null> {
  if (!lstatSync(refusalPath(out), { throwIfNoEntry: false })) return null;
  return readJsonFile(refusalPath(out), 'the refusal', Refusal).catch((error: unknown) => {
    throw new InputError(`${messageOf(error)}. Mend it, or remove it to have the repository looked at again`);
  });
}

export async function writeRefusal(studio: Studio, files: BundleFiles, problems: Obstacle[]): Promise<Refusal> {
  const refusal = { ...HEADING, problems, basis: studio.contractBasis(files) };
  await replaceFile(refusalPath(studio.out.path), jsonFile(refusal));
  return refusal;
}

export function unreachableIn({ tools }: Contract): Obstacle[] {
  return tools.flatMap(({ name, entry }) => (entry.mode === 'unreachable' ? { tool: name, remedy: entry.remedy } : []));
}

/** A refusal stands until the repository or the contract changes. */
export async function standingRefusal(studio: Studio, files: BundleFiles): Promise<Refusal | null> {
  const earlier = await readRefusal(studio.out.path);
  if (earlier?.basis === studio.contractBasis(files)) return earlier;
  const problems = unreachableIn(parseFile(files, 'contract.json', Contract));
  if (problems.length) return writeRefusal(studio, files, problems);
  await rm(refusalPath(studio.out.path), { force: true });
  return null;
}
