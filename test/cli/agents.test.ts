// Whole campaigns with each real CLI, with a made-up key, against a scripted model on loopback.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { DIALECTS } from '../support/clis/index.ts';
import { citeLast, PIVOT, SANDBOXED, scriptCampaign, TOOL, write } from '../support/moves.ts';
import { kernel, taking } from '../support/problems.ts';

describe.for(DIALECTS)('$cli', (dialect) => {
  test.beforeEach(({ skip }) => skip(Boolean(dialect.missing), dialect.missing));

  test.each(['light', 'light-sandbox'])(
    'in %s it repairs a wrong kernel, measures over MCP and is promoted',
    async (profile) => {
      const { machine, model, optimize, captured } = await scriptCampaign(dialect, [
        { bash: 'cat WORKSPACE.md problem/reference.py; git rev-parse --git-dir; env' },
        { bash: `${write(kernel('return x * 2'))}${TOOL} run` },
        citeLast,
        { bash: write(taking(100)) },
        { mcp: 'run', input: { 'multi-seed': 5, 'dry-run': false } },
        citeLast,
        { bash: 'echo "edited after the report" > kernel.py' },
      ]);
      machine.env.UNRELATED_TOKEN = 'planted-secret';
      const { exitCode, stderr, last } = await optimize('--profile', profile, '--notes', 'mind the {{margin}} $& gap');

      expect(stderr).toMatch(/The model is paid for by .*_KEY/);
      expect(model.seen[0].request).toContain('mind the {{margin}} $& gap');
      expect(model.seen[1].result).toMatch(/# Your draft.*spin\(1500\).*not a git repository.*ASSAY_RUNTIME_TOKEN/s);
      const { password } = JSON.parse(readFileSync(join(machine.campaign, '.assay/server.json'), 'utf8'));
      expect(model.seen[1].result).not.toMatch(new RegExp(`planted-secret|${password}`));
      expect(model.seen[2].result).toMatch(/output is wrong in \d+ of 257 elements/);
      expect(model.seen[3].result).toContain('candidate_correctness_failed');
      expect(model.seen[6].result).toContain('The kernel is sealed');

      expect([exitCode, last]).toMatchObject([
        0,
        { status: 'completed', episodes: 1, promotions: 1, tokens: model.billed, unpriced_tokens: 0 },
      ]);
      expect(readFileSync(last.kernel_path, 'utf8')).toBe(taking(100));
      expect(machine.git('log', '-1', '--format=%B')).toMatch(/^v1: [\d.]+x .*No more spinning\..*Evidence: gateway-/s);
      const lines = captured();
      expect([lines[0], lines.at(-1)]).toMatchObject([
        { type: 'session', cli: dialect.cli, capture_complete: true },
        { type: 'end', ending: 'finished', tokens: model.billed, usd: last.usd },
      ]);
      expect(lines.filter(({ type }) => type === 'tool_result').length).toBeGreaterThanOrEqual(7);
      expect(machine.processes()).toEqual([]);
    },
  );

  test.each(['light', 'light-sandbox'])(
    'in %s, after kill -9 and the loss of its disk, it goes on from the store',
    async (profile) => {
      const { machine, model, args, optimize, untilAsked, captured } = await scriptCampaign(dialect, [
        { bash: 'echo half-done > scratch/note; (env -i setsid sleep 300 >/dev/null 2>&1 &)' },
        { hang: true },
        { bash: 'cat scratch/note' },
        PIVOT,
      ]);
      const first = machine.assay(...args, '--profile', profile);
      await untilAsked(2);
      await sleep(3_000);
      first.kill('SIGKILL');
      await expect.poll(() => machine.processes(), { timeout: 5_000 }).toEqual([]);
      for (const path of ['.cache', '.claude/projects', '.codex/sessions', '.pi/agent/sessions'])
        rmSync(join(machine.env.HOME, path), { recursive: true, force: true });

      expect((await optimize()).last).toMatchObject({ status: 'completed', episodes: 1, tokens: model.billed });
      expect(model.seen[2].request).toMatch(/echo half-done.*was interrupted/s);
      expect(model.seen[3].result).toContain('half-done');
      expect([captured(1)[0].capture_complete, captured(2)[0].capture_complete]).toEqual([false, true]);
    },
  );

  test('a dollar budget stops the running Session, and a higher one resumes it', async () => {
    const { model, optimize } = await scriptCampaign(dialect, [{ bash: 'echo first' }, { bash: 'sleep 300' }, PIVOT]);
    const { input, output, cacheRead, cacheWrite } = dialect.answer({ say: '' }, '', { input: [] }).tokens;
    const rate = 1e6 / (input + output + cacheRead + cacheWrite);
    const dollarEach = ['--price', `${dialect.model}=${rate},${rate}`];
    const stopped = await optimize('--budget-usd', '1.5', ...dollarEach, ...SANDBOXED);
    expect(stopped).toMatchObject({
      exitCode: 0,
      last: { reason: 'reached --budget-usd 1.5', episodes: 0, tokens: model.billed, usd: expect.closeTo(2) },
    });

    const { last } = await optimize('--budget-usd', '10', ...dollarEach);
    expect(model.seen[2].request).toMatch(/echo first.*was interrupted/s);
    expect(last).toMatchObject({
      reason: 'reached --max-iters 1',
      episodes: 1,
      tokens: model.billed,
      usd: expect.closeTo(4),
    });
  });

  test('a wrong key stops the campaign at once with its cause, and costs no Episode', async () => {
    const { machine, model, optimize } = await scriptCampaign(dialect, Array(50).fill({ status: 401 }));
    expect(await optimize()).toMatchObject({
      exitCode: 2,
      last: { status: 'refused', episodes: 0 },
      stderr: expect.stringMatching(/assay: .*_KEY/),
    });
    expect(model.seen.length).toBeLessThan(4);
    await scriptCampaign(dialect, [PIVOT], machine);
    expect((await optimize()).last).toMatchObject({ status: 'completed', episodes: 1 });
  });
});
