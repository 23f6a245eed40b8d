// The process that calls a bundle's checks, setups and readies, one at a time.
import { createInterface } from 'node:readline';
import { setImmediate } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import type { Snapshot } from '../evidence.ts';
import { type Answer, RESPONSE_MARK, type Request, type Response, type Task } from './examination.ts';
import { argumentsFor, frozen } from './views.ts';

const MAX_REASON_LENGTH = 2_000;

const write = process.stdout.write.bind(process.stdout);
let snapshot: Snapshot = {};

createInterface({ input: process.stdin })
  .on('line', async (line) => write(`${RESPONSE_MARK}${JSON.stringify(await respond(JSON.parse(line)))}\n`))
  .on('close', () => process.exit());

async function respond(request: Request): Promise<Response> {
  if ('snapshot' in request) {
    const entries = Object.entries(request.snapshot).map(([name, sent]) => [name, frozen(sent) ?? snapshot[name]]);
    snapshot = Object.fromEntries(entries);
    return { answer: { kind: 'yes', edits: [] }, isSpoilt: false };
  }
  const running = countRunning();
  const answer = await perform(request.task).catch((error) => broken(`threw ${describe(error)}`));
  // A rejection that nobody awaited ends the process here, while its own task is still to blame.
  await setImmediate();
  return { answer, isSpoilt: countRunning() > running };
}

async function perform(task: Task): Promise<Answer> {
  const exported = await import(pathToFileURL(task.path).href);
  const name = task.role === 'check' ? 'default' : task.role;
  if (task.role !== 'check' && !(name in exported)) {
    const hasOther = 'setup' in exported || 'ready' in exported;
    return hasOther ? { kind: 'yes', edits: task.edits } : broken('exports neither "setup" nor "ready"');
  }
  if (typeof exported[name] !== 'function') return broken(`has no function as its "${name}" export`);
  const value = await exported[name](...argumentsFor(task, snapshot));
  const said = typeof value === 'string' ? value.trim() : value;
  if (said === undefined || said === true || said === '') return { kind: 'yes', edits: task.edits };
  if (typeof said === 'string') return { kind: 'no', reason: said.slice(0, MAX_REASON_LENGTH) };
  return said === false ? { kind: 'false' } : { kind: 'other', value: describe(said) };
}

/** A file that the loader has read may still be closing. */
function countRunning(): number {
  return process.getActiveResourcesInfo().filter((kind) => kind !== 'CloseReq').length;
}

function broken(reason: string): Answer {
  return { kind: 'broken', reason };
}

function describe(value: unknown): string {
  const line = value instanceof Error ? /\.mjs:(\d+)/.exec(value.stack ?? '')?.[1] : undefined;
  const text = value instanceof Error ? String(value) : inspect(value, { depth: 1, breakLength: Infinity });
  return `${text.slice(0, MAX_REASON_LENGTH)}${line ? ` (line ${line})` : ''}`;
}
