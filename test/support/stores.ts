import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import pg from 'pg';
import { onTestFinished } from 'vitest';
import { StorePlan } from '../../src/harness/bundle/world-plan.ts';
import { StoreTemplates } from '../../src/harness/stores/stores.ts';
import { tempFolder } from './folders.ts';

const box = {
  async listen(onConnection: (socket: Socket) => void) {
    const server = createServer(onConnection).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    return (server.address() as AddressInfo).port;
  },
};

type Files = Record<string, string | Uint8Array>;

export async function prepareStores(plans: Record<string, object>, files: Files) {
  const warnings: string[] = [];
  const parsed = Object.fromEntries(Object.entries(plans).map(([name, plan]) => [name, StorePlan.parse(plan)]));
  const templates = await StoreTemplates.prepare(tempFolder(files), parsed, (line) => warnings.push(line));
  onTestFinished(() => templates.close());
  const open = async () => {
    const place = { folder: tempFolder(), repository: tempFolder(), box };
    const stores = await templates.open(place);
    onTestFinished(() => stores.close());
    return { stores, place, address: stores.addresses.db as string };
  };
  return { templates, warnings, open };
}

/** A world with one store, named db. */
export async function openStore(kind: string, files: Files, plan = {}) {
  const inWorld = Object.fromEntries(Object.entries(files).map(([name, contents]) => [`world/${name}`, contents]));
  const prepared = await prepareStores({ db: { kind, files: Object.keys(inWorld), ...plan } }, inWorld);
  return { ...prepared, ...(await prepared.open()) };
}

const SQLITE_AGENT = `
const database = new (require('@photostructure/sqlite').DatabaseSync)(process.argv[1]);
database.exec('PRAGMA synchronous = OFF');
require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const sql = JSON.parse(line);
  try {
    console.log(JSON.stringify(/^select/i.test(sql) ? database.prepare(sql).all() : database.exec(sql) ?? []));
  } catch (error) {
    console.log(JSON.stringify(error.message));
  }
});`;

/** Holds one connection open in another process, since file locks mean nothing within one. */
export function sqliteAgent(path: string) {
  const child = spawn(process.execPath, ['-e', SQLITE_AGENT, path], { env: {}, stdio: ['pipe', 'pipe', 'inherit'] });
  const answers = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  onTestFinished(() => void child.kill());
  const run = async (sql: string) => {
    child.stdin.write(`${JSON.stringify(sql)}\n`);
    const answer = JSON.parse((await answers.next()).value);
    if (typeof answer === 'string') throw new Error(answer);
    return answer;
  };
  return Object.assign(run, { kill: () => child.kill('SIGKILL') && once(child, 'exit') });
}

export async function postgresAgent(url: string) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  return async (sql: string) => [await client.query(sql)].flat().at(-1)?.rows;
}
