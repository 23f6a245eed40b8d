// The MCP server that an Agent starts. The Tool Runtime describes the tools and does all the work.
import { Server } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import manifest from '../../package.json' with { type: 'json' };
import { post } from '../system/post.ts';
import { callRuntime } from './call.ts';
import { LIST_ROUTE, MCP_SERVER, TOKEN_VARIABLE, URL_VARIABLE } from './protocol.ts';

serveStdio(() => {
  const server = new Server({ name: MCP_SERVER, version: manifest.version }, { capabilities: { tools: {} } });
  server.setRequestHandler('tools/list', async () =>
    JSON.parse(await post(process.env[URL_VARIABLE] + LIST_ROUTE, process.env[TOKEN_VARIABLE], '')),
  );
  server.setRequestHandler('tools/call', async ({ params }) => {
    const { exit_code, stdout, stderr } = await callRuntime({ tool: params.name, input: params.arguments ?? {} });
    return { content: [{ type: 'text', text: stdout + stderr }], isError: exit_code !== 0 };
  });
  return server;
});
