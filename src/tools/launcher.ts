import type { Setting } from '../agent/adapter.ts';
import { packagePath } from '../system/paths.ts';
import { MCP_SERVER, TOKEN_VARIABLE, URL_VARIABLE } from './protocol.ts';

export const MCP_LAUNCHER: Setting['mcp'] = {
  name: MCP_SERVER,
  command: [process.execPath, packagePath('dist/mcp.cjs')],
  variables: [URL_VARIABLE, TOKEN_VARIABLE],
};

/** The text of `tools/sandbox.py`. A JSON list of strings is also a Python one. */
export function launcherSource(): string {
  const command = JSON.stringify([process.execPath, packagePath('dist/client.cjs')]);
  return `"""Calls the Tool Runtime. See WORKSPACE.md."""

import os
import sys

COMMAND = ${command}
os.execv(COMMAND[0], COMMAND + sys.argv[1:])
`;
}
