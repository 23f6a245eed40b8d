import type { Edit } from '../bundle/scenario.ts';
import { Fault } from '../fault.ts';

export function collectionOf(edit: Edit): string {
  if ('put' in edit) return edit.put;
  return 'change' in edit ? edit.change : edit.drop;
}

export function aimedAt(collection: string, edit: Edit): Edit {
  if ('put' in edit) return { ...edit, put: collection };
  return 'change' in edit ? { ...edit, change: collection } : { ...edit, drop: collection };
}

export function badEdit(edit: Edit, cause: string): Fault {
  return new Fault('scenario', 'bad_edit', `${cause}, in the edit ${JSON.stringify(edit)}`);
}

export function noSuchCollection(edit: Edit, collections: string[]): Fault {
  return badEdit(
    edit,
    `there is no collection "${collectionOf(edit)}" (there are: ${collections.join(', ') || 'none'})`,
  );
}

/** Emptying a collection that is already empty is no mistake. */
export function requireMatch(edit: Edit, matched: number): void {
  if (matched > 0 || 'put' in edit || ('drop' in edit && Object.keys(edit.where).length === 0)) return;
  throw badEdit(edit, `no row of "${collectionOf(edit)}" matches`);
}
