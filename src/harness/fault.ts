/** Whose failure it is. Only the agent's is a finding; any other leaves the scenario unverified. */
export type Owner = 'agent' | 'environment' | 'scenario' | 'simulator' | 'model' | 'grading' | 'infrastructure';

export type Failure = { owner: Owner; code: string; message: string };

const MAX_MESSAGE_LENGTH = 2_000;

/** Ends one trial. */
export class Fault extends Error {
  readonly failure: Failure;

  constructor(owner: Owner, code: string, message: string) {
    super(message.slice(0, MAX_MESSAGE_LENGTH));
    this.failure = { owner, code, message: this.message };
  }
}
