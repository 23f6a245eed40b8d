import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { execaSync } from 'execa';
import semver from 'semver';
import { packagePath } from '../../../src/system/paths.ts';
import { writeFiles } from '../folders.ts';
import type { Dialect, Machine } from '../model-server.ts';
import { claude } from './claude.ts';
import { putOnPath } from './pinned.ts';

const node = semver.satisfies(process.version, '>=22.19') ? process.execPath : supplyNode();

/** The lock keeps two test files from installing it at once, and the mark tells of an install that was cut short. */
function supplyNode() {
  const cache = packagePath('node_modules/.cache');
  const prefix = join(cache, 'node-24');
  const isWhole = () => existsSync(join(prefix, 'installed'));
  const script = `[ -e "$0/installed" ] || { rm -rf "$0" && micromamba create -qy -p "$0" -c conda-forge nodejs=24 && touch "$0/installed"; }`;
  mkdirSync(cache, { recursive: true });
  if (!isWhole()) execaSync('flock', [`${prefix}.lock`, 'sh', '-c', script, prefix], { reject: false });
  return isWhole() ? join(prefix, 'bin/node') : null;
}

/** Writes files in the machine's own Pi folder. */
export function configurePi({ env }: Machine, files: Record<string, object>) {
  const texts = Object.entries(files).map(([name, value]) => [name, JSON.stringify(value)]);
  writeFiles(join(env.HOME, '.pi/agent'), Object.fromEntries(texts));
}

export const pi: Dialect = {
  cli: 'pi',
  model: 'scripted/claude-sonnet-4-5',
  missing: node ? undefined : 'Pi needs Node 22.19 or newer, and micromamba could not install it',
  install(machine, baseUrl) {
    putOnPath(machine, 'pi');
    Object.assign(machine.env, { ASSAY_PI_NODE: node, SCRIPTED_KEY: 'made-up-key-for-pi' });
    const models = [{ id: 'claude-sonnet-4-5', reasoning: true, maxTokens: 20_000 }];
    configurePi(machine, {
      'models.json': {
        providers: { scripted: { baseUrl, api: 'anthropic-messages', apiKey: '$SCRIPTED_KEY', models } },
      },
      'settings.json': { defaultProvider: 'scripted', defaultModel: 'claude-sonnet-4-5', retry: { enabled: false } },
    });
  },
  isModelRequest: claude.isModelRequest,
  resultIn: claude.resultIn,
  answer: (move, callId, body) => claude.answer(ownMove(move), callId, body),
};

function ownMove(move) {
  if ('bash' in move)
    return { tool: 'bash', input: { command: move.bash, timeout: move.timeoutMs && move.timeoutMs / 1_000 } };
  if ('mcp' in move) return { tool: `mcp__assay__${move.mcp.replaceAll('-', '_')}`, input: move.input };
  if ('subagent' in move) throw new Error('Pi has no subagents');
  return move;
}
