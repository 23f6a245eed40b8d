export const ExitStatus = { done: 0, failed: 1, badInput: 2, notEstablished: 3, infrastructure: 75 } as const;

/** The user, or an Agent, can fix this by changing the request. */
export class InputError extends Error {}

/** Nothing is wrong with the request; it may work if tried again. */
export class InfrastructureError extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | null)?.code;
}
