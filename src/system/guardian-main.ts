// The guardian process. Its stdin closes when the process that it guards ends, for whatever reason.
import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { ProcessTree } from './process-tree.ts';

const [mark, scratch] = process.argv.slice(2) as [string, string];

// A service manager signals every process at once; the guardian must still be the last to go.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});

process.stdin.resume().on('close', async () => {
  await new ProcessTree(mark).kill();
  // A child that was in the middle of exec showed no environment to the first pass.
  await sleep(10);
  await new ProcessTree(mark).kill();
  rmSync(scratch, { recursive: true, force: true });
});
