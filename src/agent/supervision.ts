// The life of an Agent's processes, from the spawn until the last has gone.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../system/errors.ts';
import { spawnIndelibly } from '../system/guardian.ts';
import { signal as send } from '../system/process-tree.ts';
import type { Activity } from './activity.ts';
import type { Place } from './adapter.ts';
import type { Listener } from './listener.ts';
import type { Conclusion } from './outcome.ts';
import { Patrol } from './patrol.ts';
import type { Confined } from './sandbox/sandbox.ts';
import type { Site } from './watchdog/watchdog.ts';

const LOOK_MS = 250;
/** A program that says nothing for this long is not the agent that its adapter expects. */
const START_PATIENCE_MS = 120_000;
/** Time to write out its transcript after SIGTERM. */
const GRACE_MS = 1_000;

/** Checkpoints come less often if they would take more than this share of the time, or of the store. */
const CHECKPOINT = { leastMs: 1_000, mostMs: 300_000, shareOfTime: 0.05, bytesPerMs: 50 };

type Job = {
  program: Confined;
  prompt: string;
  place: Place;
  /** Null if the watchdog is off. */
  site: Omit<Site, 'cwd'> | null;
  saveCheckpoint(): Promise<number>;
};
type Owner = { signal: AbortSignal; activity: Activity; warn(message: string): void };

export async function supervise(job: Job, listener: Listener, { signal, activity, warn }: Owner): Promise<Conclusion> {
  const { program, prompt, place, site } = job;
  const options = { cwd: place.folder, env: program.environment, input: prompt, buffer: false } as const;
  const { subprocess, tree, killTree } = await spawnIndelibly(program.command, options);
  const exit = once(subprocess, 'exit').catch(() => {});
  activity.begin(tree);
  subprocess.stdout.on('data', listener.onStdout);
  subprocess.stderr.on('data', listener.onStderr);

  const end = (conclusion: Conclusion): void => listener.verdict.abort(conclusion);
  const revoke = (): void => end({ ending: 'revoked', detail: '' });
  if (signal.aborted) revoke();
  signal.addEventListener('abort', revoke);
  // At once, or a reply that is on its way would resume it.
  listener.verdict.signal.addEventListener('abort', () => activity.end());

  const over = new AbortController();
  const patrol = site && new Patrol(tree, site);
  const repeat = async (what: string, act: () => Promise<number>): Promise<void> => {
    for (let waitMs = LOOK_MS; await sleep(waitMs, true, { signal: over.signal }).catch(() => false); ) {
      waitMs = await act().catch((error: unknown) => {
        warn(`${what} failed: ${messageOf(error)}`);
        return CHECKPOINT.leastMs;
      });
    }
  };
  const rounds = Promise.all([
    repeat('watching an Agent', async () => {
      if (activity.isWaiting) tree.stop();
      const violation = patrol?.findViolation();
      if (violation) end({ ending: 'violation', detail: violation });
      if (!listener.hasStarted && activity.activeMs > START_PATIENCE_MS)
        end({ ending: 'unusable', detail: 'the Agent did not start within two minutes' });
      await listener.readTranscripts();
      return LOOK_MS;
    }),
    repeat('a checkpoint', () => paced(job.saveCheckpoint)),
  ]);

  if (!listener.verdict.signal.aborted) await Promise.race([exit, once(listener.verdict.signal, 'abort')]);
  const wasStopped = tree.hasStopped;
  signal.removeEventListener('abort', revoke);
  activity.end();
  over.abort();
  if (subprocess.exitCode === null && !wasStopped) {
    // Bubblewrap would take everything with it at once.
    for (const each of tree.list()) if (!place.isConfined || each.pid !== subprocess.pid) send(each, 'SIGTERM');
    await Promise.race([exit, sleep(GRACE_MS, null, { ref: false })]);
  }
  await killTree();

  const [{ exitCode = null, signal: killedBy }] = await Promise.all([subprocess, rounds]);
  const conclusion = await listener.conclude(exitCode, killedBy ?? `status ${exitCode}`);
  await job.saveCheckpoint().catch((error: unknown) => warn(`a checkpoint failed: ${messageOf(error)}`));
  return conclusion;
}

/** Saves a checkpoint, and says how long to wait for the next. */
async function paced(save: () => Promise<number>): Promise<number> {
  const { leastMs, mostMs, shareOfTime, bytesPerMs } = CHECKPOINT;
  const start = performance.now();
  const bytes = await save();
  return Math.min(mostMs, Math.max(leastMs, (performance.now() - start) / shareOfTime, bytes / bytesPerMs));
}
