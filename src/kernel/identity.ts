// Two tasks are the same if nothing that could change the result differs.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { DeviceFacts } from '../device/device.ts';
import { digestOf } from '../system/digest.ts';
import { packagePath } from '../system/paths.ts';
import type { Campaign } from './campaign.ts';
import type { Task } from './task.ts';

export type Circumstances = Pick<Campaign, 'run' | 'problem' | 'shapes' | 'policy'> & {
  device: DeviceFacts;
  referee: string;
};

/** A task names its kernels by their bytes. */
export function identityOf(task: Task, { run, problem, shapes, policy, device, referee }: Circumstances): string {
  return digestOf(JSON.stringify([task, run, problem, shapes, policy, device, referee], inKeyOrder));
}

/** A digest of the referee's code. The bundle's entry names its chunks by content, so it stands for all of them. */
export async function refereeVersion(root = packagePath()): Promise<string> {
  const driver = join(root, 'src/device/driver');
  const python = (await readdir(driver, { recursive: true })).filter((name) => name.endsWith('.py')).sort();
  const paths = [join(root, 'dist/cli.js'), ...python.map((name) => join(driver, name))];
  return digestOf((await Promise.all(paths.map(async (path) => digestOf(await readFile(path))))).join());
}

function inKeyOrder(_key: string, value: unknown): unknown {
  if (!value || typeof value !== 'object' || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}
