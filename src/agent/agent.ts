import { spawnGuarded } from '../system/guardian.ts';
import type { Adapter, AgentEvent, Invocation } from './adapter.ts';
import { claude } from './claude.ts';
import type { AgentOutcome } from './outcome.ts';
import { tuner } from './tuner/adapter.ts';

export const ADAPTERS = { claude, tuner } satisfies Record<string, Adapter>;

const MAX_DETAIL_LENGTH = 2_000;
/** A program that says nothing for this long is not the agent that its adapter expects. */
const START_PATIENCE_MS = 120_000;

/** Runs one coding agent as a child process. */
export class Agent {
  constructor(
    private readonly adapter: Adapter,
    /** The limit on the active time of one invocation. */
    readonly timeoutMs: number,
  ) {}

  /** When this returns, or `signal` has aborted it, no process of the Agent is left. */
  async run(invocation: Invocation, signal: AbortSignal, hear: (event: AgentEvent) => void): Promise<AgentOutcome> {
    const executable = await this.adapter.locate();
    signal.throwIfAborted();
    const { subprocess, killTree } = spawnGuarded(executable, this.adapter.arguments(invocation), {
      cwd: invocation.folder,
      env: { ...this.adapter.environment(), ...invocation.environment },
      input: invocation.prompt,
      buffer: false,
    });
    let stderr = '';
    subprocess.stderr.on('data', (output: Buffer) => {
      stderr = (stderr + output).slice(-MAX_DETAIL_LENGTH);
    });
    // A command left running in the background would keep the pipes open.
    subprocess.once('exit', killTree);
    signal.addEventListener('abort', killTree);
    const silence = setTimeout(killTree, START_PATIENCE_MS);

    let hasStarted = false;
    let outcome: AgentOutcome | null = null;
    try {
      const read = this.adapter.reader(invocation);
      for await (const line of subprocess) {
        for (const event of readLine(read, String(line))) {
          clearTimeout(silence);
          hasStarted ||= event.type === 'started';
          if (event.type !== 'outcome') hear(event);
          else if (outcome?.ending !== 'refused') outcome = event.outcome;
        }
        if (outcome?.ending === 'refused') await killTree();
      }
    } finally {
      clearTimeout(silence);
      signal.removeEventListener('abort', killTree);
      await killTree();
    }

    const { exitCode, signal: killedBy } = await subprocess;
    const detail = `${executable} ended with ${killedBy ?? `status ${exitCode}`}: ${stderr.trim()}`;
    // One that cannot even begin a new conversation will fail in the same way every time.
    const isUnusable = !hasStarted && !invocation.conversation;
    outcome ??= { ending: isUnusable ? 'refused' : 'crashed', detail };
    return { ...outcome, detail: outcome.detail.slice(0, MAX_DETAIL_LENGTH) };
  }
}

function readLine(read: (line: unknown) => AgentEvent[], line: string): AgentEvent[] {
  try {
    return read(JSON.parse(line));
  } catch {
    return []; // A warning among the events.
  }
}
