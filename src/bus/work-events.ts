import { z } from 'zod';

/** Every event from a work item names its attempt, so that a machine can ignore the ones it has given up on. */
export const FromWork = z.object({ attempt: z.int() });

/** What the bus itself says about a work item. It ends with one of `done`, `failed` and `lost`, unless withdrawn. */
export function workEvents<Result extends z.ZodType>(result: Result) {
  return [
    FromWork.extend({ type: z.literal('work.started') }),
    FromWork.extend({ type: z.literal('work.done'), result }),
    FromWork.extend({ type: z.literal('work.failed'), reason: z.string() }),
    FromWork.extend({ type: z.literal('work.lost') }),
  ] as const;
}
