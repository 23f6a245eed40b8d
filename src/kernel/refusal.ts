import { InputError } from '../system/errors.ts';

export type Issue = { path: string; code: string; message: string };

/** A request that an Agent can put right, with how to do so. */
export class Refusal extends InputError {
  constructor(
    readonly code: string,
    message: string,
    readonly nextAction: string,
    readonly issues: Issue[] = [],
    /** A command line that does what `nextAction` says, and further fields for the reply. */
    readonly help: { command?: string; fields?: object } = {},
  ) {
    super(message);
  }
}
