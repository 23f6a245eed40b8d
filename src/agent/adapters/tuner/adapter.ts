import { packagePath } from '../../../system/paths.ts';
import type { Adapter, AgentEvent } from '../../adapter.ts';
import { AgentOutcome } from '../../outcome.ts';

/** For a program that calls no model. It prints our own events, and last its outcome. */
export function modelFree(command: string[]): Adapter {
  return {
    check: async () => {},
    payer: async () => null,
    async launch() {
      let outcome: AgentOutcome | null = null;
      return {
        command,
        environment: {},
        readable: [],
        secrets: [],
        read(line) {
          outcome = AgentOutcome.safeParse(line).data ?? null;
          return outcome ? [] : [line as AgentEvent];
        },
        conclude: () => outcome,
      };
    },
    tools: { read: [], write: [], shell: [], subagents: [], skills: [], planning: [], web: [] },
    mcpPrefix: (server) => `${server}__`,
    commandIn: () => null,
  };
}

export const tuner = modelFree([process.execPath, packagePath('dist/tuner.js')]);
