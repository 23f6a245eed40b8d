// Hosts a written runner inside a world. Its arguments are the runner's file and export; it holds one call at a time.
import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { MARK, type Order, type Report } from './runner-protocol.ts';

class AgentFailure extends Error {}

const [file = '', name = ''] = process.argv.slice(2);
const write = process.stdout.write.bind(process.stdout);
// What the runner prints goes to the log.
process.stdout.write = process.stderr.write.bind(process.stderr);

const waiting = new Map<number, (value: string | null) => void>();
let questions = 0;

function report(message: Report): void {
  write(`\n${MARK}${JSON.stringify(message)}\n`);
}

function ask(question: (id: number) => Report): Promise<string | null> {
  const id = questions++;
  report(question(id));
  return new Promise((resolve) => waiting.set(id, resolve));
}

function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const place = error.stack?.split('\n').find((line) => line.includes(pathToFileURL(dirname(file)).href));
  return [String(error), error.cause && `(${error.cause})`, place?.trim()].filter(Boolean).join(' ');
}

function isFilled(path: unknown): boolean {
  const stats = typeof path === 'string' ? statSync(path, { throwIfNoEntry: false }) : undefined;
  return Boolean(stats?.isFile() && stats.size);
}

async function hold(run: (call: object) => unknown, details: object): Promise<void> {
  let isOver = false;
  // Something that an earlier call left running must not speak in a later one.
  const askNow: typeof ask = (question) => (isOver ? new Promise(() => {}) : ask(question));
  try {
    const outcome = await run({
      ...details,
      url: process.env.AGENT_URL,
      user: { next: (heard: string | null = null) => askNow((id) => ({ type: 'next', id, heard })) },
      runTool: (tool: string, input = {}) => askNow((id) => ({ type: 'tool', id, tool, input })),
      agentFailed(message: string): never {
        throw new AgentFailure(message);
      },
    });
    const { recordings } = Object(outcome);
    const absent = Array.isArray(recordings) ? recordings.filter((path) => !isFilled(path)).map(String) : [];
    report({ type: 'done', outcome: outcome ?? null, absent });
  } catch (error) {
    const isAgents = error instanceof AgentFailure;
    report({ type: 'failed', isAgents, message: isAgents ? error.message : describe(error) });
  } finally {
    isOver = true;
  }
}

async function serve(): Promise<void> {
  const module = await import(pathToFileURL(file).href);
  const run = module[name];
  if (typeof run !== 'function') {
    throw `it exports no function "${name}"; its exports are: ${Object.keys(module).join(', ') || 'none'}`;
  }
  report({ type: 'loaded' });
  for await (const line of createInterface({ input: process.stdin })) {
    const order = JSON.parse(line) as Order;
    if (order.type === 'call') void hold(run, order.details);
    else {
      waiting.get(order.id)?.(order.value);
      waiting.delete(order.id);
    }
  }
  process.exit(0);
}

serve().catch((error: unknown) => report({ type: 'failed', isAgents: false, message: describe(error) }));
