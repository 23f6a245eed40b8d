import { ExitStatus } from '../system/errors.ts';
import { trySupplyingBubblewrap } from '../system/setup/bubblewrap.ts';
import { findNatsServer, supplyNatsServer } from '../system/setup/nats-server.ts';
import { findPostgres, INSTALL_POSTGRES } from '../system/setup/postgres.ts';
import { findPython, supplyPython } from '../system/setup/python.ts';
import type { Program } from '../system/setup/supply.ts';
import { findSystemTool, requireLinux, SYSTEM_TOOLS, type SystemTool } from '../system/setup/system-tools.ts';
import { print, printJson, tell } from './terminal.ts';

type SetupFlags = { python?: string; json?: boolean };
type Need = { name: string; purpose: string; install: string; required: boolean; found: Program | null };

export async function setup(flags: SetupFlags): Promise<number> {
  requireLinux();
  await supplyPython(flags.python, tell);
  await supplyNatsServer(tell);
  await trySupplyingBubblewrap(tell);
  return doctor(flags);
}

export async function doctor({ python, json }: SetupFlags): Promise<number> {
  const ours = { install: 'assay setup', required: true };
  const tools = Object.entries(SYSTEM_TOOLS).map(async ([name, tool]) => ({
    name,
    ...tool,
    found: await findSystemTool(name as SystemTool),
  }));
  const needs: Need[] = [
    { name: 'node', purpose: 'runs Assay', ...ours, found: { path: process.execPath, version: process.versions.node } },
    { name: 'python', purpose: 'has PyTorch, and runs kernels', ...ours, found: await findPython(python) },
    { name: 'nats-server', purpose: 'keeps campaigns', ...ours, found: await findNatsServer() },
    {
      name: 'postgres',
      purpose: "runs a world's PostgreSQL store",
      install: INSTALL_POSTGRES,
      required: false,
      found: await findPostgres(),
    },
    ...(await Promise.all(tools)),
  ];
  for (const { name, purpose, install, required, found } of needs) {
    if (json) printJson({ name, required, found: found !== null, ...(found ?? { install }) });
    else if (found) print(`${name.padEnd(12)} ${found.version.padEnd(10)} ${found.path}`);
    else
      print(`${name.padEnd(12)} ${(required ? 'MISSING' : 'absent').padEnd(10)} ${purpose}; get it with: ${install}`);
  }
  return needs.some(({ required, found }) => required && !found) ? ExitStatus.badInput : ExitStatus.done;
}
