// Looking at a world and trying things in it. The build stage gets its own draft, and the others the accepted world.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type BundleFiles, readParts, WORLD_PARTS } from '../../harness/authoring/bundle-files.ts';
import { Fields } from '../../harness/bundle/contract.ts';
import { Edit } from '../../harness/bundle/scenario.ts';
import { Step } from '../../harness/bundle/world-plan.ts';
import type { Workshop } from '../../harness/workshop.ts';
import { InputError } from '../../system/errors.ts';
import { type StageDesk, stageTool } from './tool.ts';

const SAMPLE_ROWS = 3;

export const inspectWorld = stageTool(
  'Shows the state that every scenario starts from: each collection with a few rows, or the rows of one.',
  {
    collection: z.string().optional(),
    where: Fields.default({}).describe('Only rows whose fields have these values'),
    limit: z.int().min(1).max(200).default(20),
  },
  async ({ collection, where, limit }, desk) => {
    const state = await inWorld(desk, (workshop) => workshop.state());
    const names = Object.keys(state);
    if (collection !== undefined && !names.includes(collection))
      throw new InputError(`the collections are: ${names.join(', ') || 'none'}`);
    const shown = Object.entries(state).flatMap(([name, { key, rows }]) => {
      if (collection !== undefined && name !== collection) return [];
      const found = rows.filter((row) =>
        Object.keys(where).every((field) => isDeepStrictEqual(row[field], where[field])),
      );
      return { name, key, count: found.length, rows: found.slice(0, collection ? limit : SAMPLE_ROWS) };
    });
    return { body: { collections: shown } };
  },
);

export const tryCalls = stageTool(
  'Has the real agent make these tool calls in a fresh world, and shows their results and what they changed.',
  { setup: z.array(Edit).default([]), steps: z.array(Step).min(1) },
  async ({ setup, steps }, desk) => {
    await desk.note(`tried ${steps.map(({ tool }) => tool).join(', ')}`);
    const { calls, changes, transcript, failure } = await inWorld(desk, (workshop) => workshop.tryCalls(setup, steps));
    return { body: { failure, calls, changes, transcript } };
  },
);

export const checkWorld = stageTool('Builds and probes your draft, and keeps nothing.', {}, async (_, desk) => {
  await desk.note('probed its draft');
  return { body: await inWorld(desk, (workshop) => workshop.probe()) };
});

export function draftOf({ folder }: StageDesk): Promise<BundleFiles> {
  return readParts(folder, 'bundle', WORLD_PARTS);
}

function inWorld<T>(desk: StageDesk, use: (workshop: Workshop) => Promise<T>): Promise<T> {
  const { studio, brief } = desk;
  return studio.inTurn(async (files) => studio.trying(brief.role === 'build' ? await draftOf(desk) : files, use));
}
