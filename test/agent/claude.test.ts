// The real Claude Code CLI, with a made-up key, against a scripted model on loopback.
import { expect, test } from 'vitest';
import { runAgent } from '../support/agents.ts';
import { claude } from '../support/clis/claude.ts';
import { scriptModel } from '../support/model-server.ts';
import { Sandbox } from '../support/sandbox.ts';

test.each([false, true])('it calls the Tool Runtime from its shell (confined: %s)', async (confined) => {
  const machine = new Sandbox();
  const model = await scriptModel(claude, machine, [{ bash: 'python3 tools/sandbox.py --kind env' }]);
  expect(await runAgent(claude, machine, { confined, holdMs: 300 })).toMatchObject({
    ending: 'finished',
    detail: 'done',
  });
  expect(model.seen[1].result).toContain('echoed {"argv":["--kind","env"]}');
});
