// Decides on each tool call of one Session before it is made.
import { resolve } from 'node:path';
import { Hono } from 'hono';
import { bearerAuth } from 'hono/bearer-auth';
import { bodyLimit } from 'hono/body-limit';
import { z } from 'zod';
import { randomHex } from '../../system/digest.ts';
import { MAX_FILE_BYTES } from '../../system/files.ts';
import { serveOnLoopback } from '../../system/loopback.ts';
import { packagePath } from '../../system/paths.ts';
import type { Adapter, Setting } from '../adapter.ts';
import { denialOf, type Grant } from '../grant.ts';
import { objectionToCommand, type Site } from '../watchdog/watchdog.ts';
import { allowing, denying, GATE_PASS_VARIABLE, GATE_URL_VARIABLE } from './protocol.ts';

export const HOOK: Setting['gate'] = {
  command: [process.execPath, packagePath('dist/hook.cjs')],
  variables: [GATE_URL_VARIABLE, GATE_PASS_VARIABLE],
};

const Call = z.object({
  tool_name: z.string(),
  tool_input: z.record(z.string(), z.unknown()).catch({}),
  cwd: z.string().nullable().catch(null),
});

export type Rules = { adapter: Adapter; grant: Grant; mcpServer: string | null; site: Omit<Site, 'cwd'> };
export type Gate = { environment: Record<string, string>; pass: string; close(): void };

export async function openGate(rules: Rules): Promise<Gate> {
  const pass = randomHex();
  const app = new Hono().post(
    '/',
    bearerAuth({ token: pass }),
    bodyLimit({
      maxSize: MAX_FILE_BYTES,
      onError: (context) => context.json(denying('A tool call may be 16 MiB at most.')),
    }),
    async (context) => context.json(decide(Call.parse(await context.req.json()), rules)),
  );
  const { url, close } = await serveOnLoopback(app.onError((_, context) => context.body(null, 403)));
  return { environment: { [GATE_URL_VARIABLE]: url, [GATE_PASS_VARIABLE]: pass }, pass, close };
}

function decide({ tool_name: tool, tool_input: input, cwd }: z.infer<typeof Call>, rules: Rules): object {
  const { adapter, grant, mcpServer, site } = rules;
  const denial = denialOf(tool, grant, adapter, mcpServer);
  if (denial) return denying(denial);
  const command = grant.isWatched ? adapter.commandIn(tool, input) : null;
  const objection =
    command && objectionToCommand(command.text, { ...site, cwd: cwd && resolve(cwd, command.cwd ?? '') });
  return objection ? denying(objection) : allowing(adapter.amend?.(tool, input) ?? null);
}
