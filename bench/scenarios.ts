// Scenarios a minute on the shop example, beside LangWatch Scenario and promptfoo. This part prepares, with the network.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { makeScratchFolder, runGuarded } from '../src/system/guardian.ts';
import { packagePath } from '../src/system/paths.ts';
import { findBubblewrap } from '../src/system/setup/bubblewrap.ts';
import type { Figure } from './figure.ts';
import { peersFolder } from './scenarios/contestants.ts';
import { writeWorkload } from './scenarios/workload.ts';

const COUNT = Number(process.env.SCENARIO_COUNT ?? 200);

export async function scenarios(): Promise<Figure[]> {
  const bubblewrap = await findBubblewrap();
  if (!bubblewrap) return [{ what: 'scenarios a minute', measured: 'skipped: it needs Bubblewrap' }];
  const folder = makeScratchFolder();
  await writeWorkload(folder, COUNT);
  if (peersFolder) {
    cpSync(packagePath('examples/agents/shop'), join(folder, 'agent'), { recursive: true });
    await runGuarded('npm', ['ci', '--ignore-scripts'], { cwd: join(folder, 'agent') });
  }
  // With only a loopback network, no contestant can report to its maker, or be slowed by trying.
  const offline = ['--dev-bind', '/', '/', '--unshare-net', '--die-with-parent'];
  const race = [process.execPath, '--import', 'tsx', packagePath('bench/scenarios/race.ts'), folder, String(COUNT)];
  return JSON.parse(await runGuarded(bubblewrap, [...offline, ...race]));
}
