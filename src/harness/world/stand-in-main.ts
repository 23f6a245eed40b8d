// Serves one stand-in, in its world's Box. The file is the only state, since Assay resets and edits it from outside.
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';

type Answer = { status?: number; headers?: Record<string, string>; body?: unknown };

const [module, stateFile] = process.argv.slice(2) as [string, string];
const { default: handle } = await import(pathToFileURL(module).href);
if (typeof handle !== 'function') throw new Error(`the default export of ${module} is not a function`);

let lastTurn: Promise<unknown> = Promise.resolve();

async function answer({ method, url = '/', headers }: IncomingMessage, body: unknown): Promise<Answer> {
  const { pathname, searchParams } = new URL(`http://localhost${url}`);
  const state = JSON.parse(readFileSync(stateFile, 'utf8'));
  const before = JSON.stringify(state);
  const result = await handle(
    { method, path: pathname, query: Object.fromEntries(searchParams), headers, body },
    state,
  );
  if (typeof result !== 'object' || !result) throw new Error(`it returned no {status, body} for ${method} ${pathname}`);
  const after = JSON.stringify(state);
  if (after !== before) {
    writeFileSync(`${stateFile}.partial`, after);
    renameSync(`${stateFile}.partial`, stateFile);
  }
  return result;
}

function parseBody(body: string, type = ''): unknown {
  if (!body) return null;
  if (type.includes('x-www-form-urlencoded')) return Object.fromEntries(new URLSearchParams(body));
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}

createServer({ keepAliveTimeout: 0 }, async (request, response) => {
  try {
    const given = parseBody(await text(request), request.headers['content-type']);
    // One at a time, or two requests would each save the state without the other's change.
    const turn = lastTurn.then(() => answer(request, given));
    lastTurn = turn.catch(() => {});
    const { status = 200, headers = {}, body = '' } = await turn;
    const isText = typeof body === 'string';
    response.setHeader('content-type', isText ? 'text/plain; charset=utf-8' : 'application/json');
    response.writeHead(status, headers).end(isText ? body : JSON.stringify(body));
  } catch (error) {
    console.error(error);
    response.writeHead(500).end(`the stand-in failed: ${error}`);
  }
}).listen(Number(process.env.PORT), '127.0.0.1');
