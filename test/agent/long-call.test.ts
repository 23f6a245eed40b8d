// The real CLIs, kept suspended for longer than any of their default limits on a tool call.
import { expect, test } from 'vitest';
import { startAgent } from '../support/agents.ts';
import { DIALECTS } from '../support/clis/index.ts';
import { scriptModel } from '../support/model-server.ts';
import { TOOL } from '../support/moves.ts';
import { Sandbox } from '../support/sandbox.ts';

const HOLD_MS = 320_000;
const CALLS = [{ bash: `${TOOL} slow-job` }, { mcp: 'echo-back', input: { text: 'slow-job' } }];

test('a shell call and an MCP call of 320 s return their results', { timeout: 2 * HOLD_MS }, async ({ skip }) => {
  skip(process.env.LONG_CALL !== '1', 'it takes six minutes; set LONG_CALL=1 to run it');
  for (const { missing } of DIALECTS) skip(Boolean(missing), missing);

  const waiting = [];
  for (const dialect of DIALECTS) {
    for (const call of CALLS) {
      const machine = new Sandbox();
      const model = await scriptModel(dialect, machine, [call]);
      const session = startAgent(dialect, machine, { holdMs: HOLD_MS });
      // They start in turn, since each takes over this process's environment until it is under way.
      await expect.poll(() => session.activity.isWaiting, { timeout: 60_000 }).toBe(true);
      waiting.push({ name: `${dialect.cli} ${Object.keys(call)[0]}`, model, session });
    }
  }

  for (const { name, model, session } of waiting) {
    expect.soft(await session.ended, name).toMatchObject({ ending: 'finished', detail: 'done' });
    expect.soft(model.seen[1]?.result, name).toMatch(/echoed .*slow-job/);
    expect.soft(session.spent.tokens, name).toBe(model.billed);
    expect.soft(session.activity.activeMs, name).toBeLessThan(HOLD_MS / 2);
  }
});
