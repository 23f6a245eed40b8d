import { readBundle } from './bundle/bundle.ts';
import { Examiner } from './grading/examiner.ts';
import { resolveTransport } from './transports/resolve.ts';
import type { Premises } from './venue.ts';
import { type WorldOptions, Worlds } from './world/worlds.ts';

export const DEFAULT_TURN_SECONDS = 120;

export type OpenPremises = Premises & { examiner: Examiner; close(): Promise<void> };

/** All that the worlds of one bundle share. A transport that does not resolve is found before anything is built. */
export async function openPremises(
  folder: string,
  options: WorldOptions & { turnSeconds?: number; isSealed?: boolean },
): Promise<OpenPremises> {
  const bundle = await readBundle(folder);
  const transport = await resolveTransport(bundle.folder, bundle.contract, options);
  const opening = [
    Worlds.prepare(bundle.folder, bundle.plan, { ...options, isServer: transport.isServer }),
    Examiner.open(bundle.folder, options),
  ] as const;
  const close = async (): Promise<void> =>
    void (await Promise.allSettled(opening.map(async (part) => (await part).close())));
  const [worlds, examiner] = await Promise.all(opening).catch((error: unknown) =>
    close().then(() => Promise.reject(error)),
  );
  return {
    bundle,
    transport,
    worlds,
    examiner,
    turnTimeoutMs: (options.turnSeconds ?? DEFAULT_TURN_SECONDS) * 1_000,
    close,
  };
}
