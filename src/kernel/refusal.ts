import { InputError } from '../system/errors.ts';

export type Issue = { path: string; code: string; message: string };

/** A request that an Agent can put right, with how to do so. */
export class Refusal extends InputError {
  constructor(
    readonly code: string,
    message: string,
    readonly nextAction: string,
    readonly issues: Issue[] = [],
  ) {
    super(message);
  }
}
