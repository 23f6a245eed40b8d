import { packagePath } from '../system/paths.ts';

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
