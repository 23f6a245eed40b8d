// What a scripted model does in an Episode, and a campaign for it to do that in.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { type Dialect, type Script, scriptModel } from './model-server.ts';
import { Sandbox } from './sandbox.ts';

export const TOOL = 'python3 tools/sandbox.py --kind';
export const SANDBOXED = ['--profile', 'light-sandbox'];

export const write = (source: string) => `cat > kernel.py <<'END'\n${source}END\n`;
export const report = (body: object) => ({
  bash: `echo '${JSON.stringify(body)}' > scratch/r.json; ${TOOL} episode-report --request-file scratch/r.json`,
});
export const citeLast = ({ result }) =>
  report({
    status: 'candidate_ready',
    summary: 'No more spinning.',
    gateway_record_ids: result.match(/gateway-\w{32}/),
  });
export const PIVOT = report({ status: 'pivot', summary: 'Unrolling lost.' });

export const patch = (id: string, config: object, name = 'patch.json') => ({
  [name]: JSON.stringify({ api_version: 1, patches: [{ id, config }] }),
});

export async function scriptCampaign(dialect: Dialect, script: Script, machine = new Sandbox()) {
  const model = await scriptModel(dialect, machine, script);
  const args = [
    'optimize',
    '--op-dir',
    'double',
    '--agent-cli',
    dialect.cli,
    '--model',
    dialect.model,
    '--max-iters',
    '1',
  ];
  return {
    machine,
    model,
    args,
    optimize: (...more: string[]) => machine.json(...args, ...more),
    untilAsked: (times: number) =>
      expect.poll(() => model.seen.length, { timeout: 60_000 }).toBeGreaterThanOrEqual(times),
    status: async () => (await machine.json('status')).last,
    captured: (session = 1) =>
      readFileSync(join(machine.campaign, `.assay/sessions/1-1-${session}/conversation.jsonl`), 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
  };
}
