import { once } from 'node:events';
import type { WorkHandler } from '../../bus/worker.ts';
import { standingOf } from '../../harness/authoring/standing.ts';
import type { Studio } from '../../harness/authoring/studio.ts';
import { sealBundle } from '../../harness/sealing.ts';
import type { Chore, ChoreResult } from '../../machines/harness/run-state.ts';
import { InputError } from '../../system/errors.ts';

/** `grade` runs the sealed suite, and returns the exit status. */
export function choreWork(
  studio: Studio,
  launch: string,
  grade: (signal: AbortSignal) => Promise<number>,
): WorkHandler<Chore> {
  async function perform(chore: Chore, signal: AbortSignal): Promise<ChoreResult> {
    if (chore.do === 'check') return standingOf(studio, chore.stage, chore.isRedo);
    if (chore.do === 'grade') return { is: 'graded', exitStatus: await grade(signal) };
    await studio.closeWorld();
    const problems = await sealBundle(studio.bundle, { ...studio.options, signal }, () => signal.throwIfAborted());
    if (problems.length) throw new InputError([`${studio.bundle} cannot be sealed:`, ...problems].join('\n- '));
    return { is: 'done' };
  }

  return {
    // One more, for a chore that is being withdrawn.
    slots: 2,
    async run(chore, { signal }) {
      // An earlier command left it in the queue, and the machine is about to withdraw it.
      if (chore.launch !== launch) return signal.aborted || once(signal, 'abort');
      return perform(chore, signal).catch((error: unknown) =>
        error instanceof InputError
          ? { is: 'bad_input', reason: error.message.slice(0, 20_000) }
          : Promise.reject(error),
      );
    },
  };
}
