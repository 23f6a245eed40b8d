// Each runs a whole suite as one command, and says how many of its scenarios passed.
import { copyFileSync, cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import getPort from 'get-port';
import { allowedEnvironment } from '../../src/system/environment.ts';
import { makeScratchFolder, spawnGuarded } from '../../src/system/guardian.ts';
import { packagePath } from '../../src/system/paths.ts';
import type { ModelServer } from './model-server.ts';
import { SHOP } from './workload.ts';

/** Its node_modules has both peers. promptfoo needs a newer Node than Assay does. */
export const peersFolder = process.env.SCENARIO_PEERS && resolve(process.env.SCENARIO_PEERS);
const peersNode = process.env.SCENARIO_PEERS_NODE ?? process.execPath;

/** `peakBytes` is of the command's own process. */
export type Lap = { ms: number; peakBytes: number; passed: number };
export type Contestant = { name: string; concurrencies: number[]; run(concurrency: number): Promise<Lap> };

const PEER_CONCURRENCIES = [4, 16, 64];
const QUIET = {
  SCENARIO_HEADLESS: 'true',
  SCENARIO_DISABLE_SIMULATION_REPORT_INFO: 'true',
  PROMPTFOO_DISABLE_TELEMETRY: '1',
  PROMPTFOO_DISABLE_UPDATE: '1',
  PROMPTFOO_DISABLE_SHARING: '1',
  PROMPTFOO_DISABLE_DEBUG_LOG: '1',
  PROMPTFOO_DISABLE_ADAPTIVE_SCHEDULER: '1',
};

async function timed(
  [file = '', ...args]: string[],
  options: { cwd?: string; env: Record<string, string> },
  passedIn: (stdout: string) => number,
): Promise<Lap> {
  const started = performance.now();
  const { subprocess } = spawnGuarded(file, args, { ...options, input: '', all: true });
  let peakBytes = 0;
  const watch = setInterval(() => {
    peakBytes = Math.max(peakBytes, peakOf(subprocess.pid));
  }, 50);
  const { failed, shortMessage, stdout, all } = await subprocess;
  const ms = performance.now() - started;
  clearInterval(watch);
  if (failed) throw new Error(`${shortMessage}\n${all.slice(-2_000)}`);
  return { ms, peakBytes, passed: passedIn(stdout) };
}

function peakOf(pid?: number): number {
  try {
    return 1_024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0);
  } catch {
    return 0; // It has just ended.
  }
}

export function assay(name: string, bundle: string, flags: string[], model: ModelServer): Contestant {
  const command = [process.execPath, packagePath('bin/assay'), 'harness', 'run', '--bundle', bundle, '--path', SHOP];
  const run = (worlds: number): Promise<Lap> =>
    timed(
      [...command, ...flags, '--worlds', String(worlds), '--out', join(makeScratchFolder(), 'out'), '--json'],
      { env: { ...allowedEnvironment(), ...model.environment } },
      (stdout) => JSON.parse(stdout.split('\n').at(-1) ?? '').passed,
    );
  return { name, concurrencies: [1, 2, 4], run };
}

/** The peers start no agent and reset no store, so both are done for them, before the clock starts. */
async function withAgent(workload: string, model: ModelServer, use: (url: string) => Promise<Lap>): Promise<Lap> {
  const [database, port] = [join(makeScratchFolder(), 'shop.db'), await getPort()];
  copyFileSync(join(workload, 'shop.db'), database);
  const env = { ...model.environment, PORT: String(port), SHOP_DATABASE: database };
  const { subprocess, killTree } = spawnGuarded(process.execPath, ['server.js'], { cwd: join(workload, 'agent'), env });
  try {
    while (!(await fetch(`http://127.0.0.1:${port}/health`).catch(() => null))) {
      if (await Promise.race([subprocess, sleep(20)])) throw new Error((await subprocess).message);
    }
    return await use(`http://127.0.0.1:${port}/v1/chat/completions`);
  } finally {
    await killTree();
  }
}

/** The first is a bare client, for scale. */
export function peers(installed: string, workload: string, model: ModelServer): Contestant[] {
  const cwd = makeScratchFolder();
  cpSync(packagePath('bench/scenarios/peers'), cwd, { recursive: true });
  copyFileSync(join(workload, 'conversations.json'), join(cwd, 'conversations.json'));
  symlinkSync(join(installed, 'node_modules'), join(cwd, 'node_modules'));

  const versioned = (name: string): string =>
    `${name} ${JSON.parse(readFileSync(join(cwd, 'node_modules', name, 'package.json'), 'utf8')).version}`;
  const peer = (name: string, args: string[]): Contestant => ({
    name,
    concurrencies: PEER_CONCURRENCIES,
    run: (concurrency) =>
      withAgent(workload, model, (AGENT_URL) =>
        timed(
          [peersNode, ...args, String(concurrency)],
          { cwd, env: { ...QUIET, HOME: cwd, TMPDIR: cwd, AGENT_URL } },
          (stdout) => Number(/(\d+) passed/.exec(stdout.replaceAll(',', ''))?.[1]),
        ),
      ),
  });
  const leftOut = ['cache', 'write', 'share', 'table', 'progress-bar'].map((feature) => `--no-${feature}`);
  return [
    peer('A bare client', ['bare.mjs']),
    peer(versioned('@langwatch/scenario'), ['langwatch.mjs']),
    peer(versioned('promptfoo'), ['node_modules/.bin/promptfoo', 'eval', '-c', 'promptfoo.mjs', ...leftOut, '-j']),
  ];
}
