import which from 'which';
import { allowedEnvironment } from '../environment.ts';
import { InputError } from '../errors.ts';
import { makeScratchFolder, runGuarded } from '../guardian.ts';
import { type Program, searchPath } from './supply.ts';

/** Programs that Assay uses but does not install. */
export const SYSTEM_TOOLS = {
  git: { purpose: 'keeps promoted kernels', install: 'sudo apt-get install git', required: true },
  cc: { purpose: 'compiles C kernels', install: 'sudo apt-get install gcc', required: false },
  'c++': { purpose: 'compiles C++ kernels and torch.compile', install: 'sudo apt-get install g++', required: false },
  bwrap: { purpose: 'confines kernels', install: 'sudo apt-get install bubblewrap', required: false },
  claude: { purpose: 'runs --agent-cli claude', install: 'npm install -g @anthropic-ai/claude-code', required: false },
  qodercli: { purpose: 'runs --agent-cli qodercli', install: 'npm install -g @qoder-ai/qodercli', required: false },
  codex: { purpose: 'runs --agent-cli codex', install: 'npm install -g @openai/codex', required: false },
  pi: { purpose: 'runs --agent-cli pi', install: 'npm install -g @earendil-works/pi-coding-agent', required: false },
} as const;

export type SystemTool = keyof typeof SYSTEM_TOOLS;

export async function findSystemTool(name: SystemTool): Promise<Program | null> {
  const path = await which(name, { path: searchPath(), nothrow: true });
  if (!path) return null;
  // Saying its version takes no credential, and none of the user's settings.
  const env = { ...allowedEnvironment(), HOME: makeScratchFolder() };
  const banner = await runGuarded(path, ['--version'], { env }).catch(() => '');
  return { path, version: /\d+\.\d+(\.\d+)?/.exec(banner)?.[0] ?? 'unknown version' };
}

export async function requireSystemTool(name: SystemTool): Promise<string> {
  const path = await which(name, { nothrow: true });
  if (path) return path;
  const { purpose, install } = SYSTEM_TOOLS[name];
  throw new InputError(`${name} is not on the PATH. It ${purpose}; get it with: ${install}`);
}

export function requireLinux(): void {
  if (process.platform === 'linux') return;
  throw new InputError(`this version runs kernels and Agents on Linux only, not on ${process.platform}`);
}
