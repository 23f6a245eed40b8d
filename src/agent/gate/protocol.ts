// Claude Code's PreToolUse protocol, which the other agents speak too. The hook must start fast, so this imports nothing.
export const GATE_URL_VARIABLE = 'ASSAY_GATE_URL';
/** Some agents keep variables that are named like secrets from their hooks. */
export const GATE_PASS_VARIABLE = 'ASSAY_GATE_PASS';

export function denying(reason: string): object {
  return {
    hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision: 'deny', permissionDecisionReason: reason },
  };
}

export function allowing(updatedInput: object | null): object {
  return {
    hookSpecificOutput: {
      hookEventName: 'PreToolUse',
      permissionDecision: 'allow',
      ...(updatedInput && { updatedInput }),
    },
  };
}
