// Runs inside Pi, and asks the gate before each tool call. Pi blocks a call whose handler throws.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

type Call = { toolName: string; toolCallId: string; input: Record<string, unknown> };
type Handler = (call: Call, context: { cwd: string }) => Promise<{ block: true; reason: string } | undefined>;

export default function gate(pi: { on(event: 'tool_call', handler: Handler): void }): void {
  const [program, ...args] = JSON.parse(process.env.ASSAY_GATE_COMMAND ?? '');

  pi.on('tool_call', async ({ toolName, toolCallId, input }, { cwd }) => {
    const asked = promisify(execFile)(program, args, { maxBuffer: Number.POSITIVE_INFINITY });
    const call = {
      hook_event_name: 'PreToolUse',
      tool_name: toolName,
      tool_input: input,
      tool_use_id: toolCallId,
      cwd,
    };
    // A gate that has gone is reported by its exit.
    asked.child.stdin?.on('error', () => {}).end(JSON.stringify(call));
    const decision = JSON.parse((await asked).stdout).hookSpecificOutput;
    if (decision.permissionDecision !== 'allow') return { block: true, reason: decision.permissionDecisionReason };
    if (!decision.updatedInput) return;
    // Pi goes on with this very object.
    for (const key of Object.keys(input)) delete input[key];
    Object.assign(input, decision.updatedInput);
  });
}
