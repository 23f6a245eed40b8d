// The kinds of store. Each is loaded only when a world has one.
import type { Edit } from '../bundle/scenario.ts';
import { badEdit } from './edits.ts';
import { placeFile } from './file-place.ts';
import type { Kind } from './kind.ts';

const KINDS = [
  { names: ['sqlite', 'sqlite3'], load: async () => (await import('./sqlite/store.ts')).sqlite },
  { names: ['postgres', 'postgresql'], load: async () => (await import('./postgres/template.ts')).postgres },
  {
    names: ['in_process', 'memory', 'in_memory', 'json'],
    load: async () => (await import('./in-process.ts')).inProcess,
  },
];

const find = (kind: string) => KINDS.find(({ names }) => names.includes(kind.trim().toLowerCase().replace('-', '_')));

export function isRegistered(kind: string): boolean {
  return find(kind) !== undefined;
}

export async function loadKind(kind: string): Promise<Kind> {
  return (await find(kind)?.load()) ?? unregistered(kind);
}

/** It has no collections at all. Empty ones would read as a store that was watched and did not change. */
function unregistered(kind: string): Kind {
  const nothing = async (): Promise<void> => {};
  return async (recipe) => {
    const known = KINDS.map(({ names }) => names[0]).join(', ');
    recipe.warn(
      `"${kind}" is not a registered kind, so Assay assumes that the world's own programs provide it. It is not seeded, reset or observed, and only tool results show what happens in it. To have it observed, set its "kind" in world.json to one of: ${known}.`,
    );
    return {
      open: async (place) => ({
        address: (await placeFile(recipe, place, '')).address,
        reset: nothing,
        checkpoint: nothing,
        apply: ([edit]) => Promise.reject(badEdit(edit as Edit, `a store of the kind "${kind}" cannot be edited`)),
        snapshot: async () => ({}),
        close: nothing,
      }),
      close: nothing,
    };
  };
}
