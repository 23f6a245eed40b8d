// Lays out one world: its folders, its Box, its stores, its ports, and how each of its programs is launched.
import { mkdirSync, readdirSync, realpathSync, rmSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { createServer, type RequestListener, type Server } from 'node:http';
import { join, normalize, relative } from 'node:path';
import { isWithin } from '../../system/files.ts';
import { makeScratchFolder } from '../../system/guardian.ts';
import { packagePath } from '../../system/paths.ts';
import type { Program, WorldPlan } from '../bundle/world-plan.ts';
import type { Stores, StoreTemplates } from '../stores/stores.ts';
import { Box } from './box.ts';
import type { Built } from './build.ts';
import type { Launch } from './daemon.ts';
import { baseEnvironment, networkEnvironment } from './environment.ts';
import { type AllowedHost, Gate } from './gate.ts';
import { fill } from './placeholders.ts';
import { programsOf } from './plan-rules.ts';
import { WorkingCopy } from './working-copy.ts';

/** What all the worlds of a run have in common. */
export type Blueprint = {
  plan: WorldPlan;
  built: Built;
  templates: StoreTemplates;
  /** A copy of the bundle's world/. */
  files: string;
  runtimes: Record<string, string>;
  hidden: string[];
  allowedHosts: AllowedHost[];
  isConfined: boolean;
  isServer: boolean;
};

export type Site = {
  box: Box;
  stores: Stores;
  blockedHosts: Set<string>;
  agent: Launch;
  /** Stand-ins and then services, by name. */
  services: Map<string, Launch>;
  /** Fills in the agent's placeholders. */
  fill(text: string): string;
  emptyData(): void;
  /** Undoes whatever programs have written outside the stores. */
  restoreFiles(): Promise<void>;
  close(): Promise<void>;
};

/** Below the ports that Linux hands out. */
const FIRST_PORT = 21_000;

export async function openSite(blueprint: Blueprint, model: RequestListener): Promise<Site> {
  const folder = realpathSync(makeScratchFolder());
  const closers: (() => Promise<void>)[] = [() => rm(folder, { recursive: true, force: true })];
  const close = async (): Promise<void> => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };
  try {
    return { ...(await layOut(blueprint, model, folder, closers)), close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function layOut(
  blueprint: Blueprint,
  model: RequestListener,
  folder: string,
  closers: (() => Promise<void>)[],
): Promise<Omit<Site, 'close'>> {
  const { plan, built, files, isConfined } = blueprint;
  const [data = '', temporary = '', storesFolder = ''] = ['data', 'tmp', 'stores'].map((name) => join(folder, name));
  for (const each of [data, temporary, storesFolder]) mkdirSync(each);
  const storePaths = Object.values(plan.stores).flatMap(({ path }) => (path ? normalize(path) : []));
  const repository = await WorkingCopy.make(built.repository, join(folder, 'repository'), isConfined, storePaths);
  const home = await WorkingCopy.make(built.home, join(folder, 'home'), isConfined);

  const shared = [built.repository, built.home].flatMap(({ place, shared }) => shared.map((path) => join(place, path)));
  const box = await Box.open({
    // Each by itself, so that none can be swapped for a link that Assay would then follow.
    writable: [data, temporary, storesFolder, repository.folder],
    substitutes: { [repository.inside]: repository.folder, [home.inside]: home.folder },
    readOnly: [files, ...built.readOnly, ...shared],
    hidden: blueprint.hidden.filter((path) => path !== repository.inside && !isWithin(repository.inside, path)),
    isConfined,
  });
  closers.push(() => box.close());
  const stores = await blueprint.templates.open({ folder: storesFolder, repository: repository.folder, box });
  closers.push(() => box.close().then(() => stores.close()));

  const nextPort = portSource(blueprint, box);
  const serve = async (server: Server): Promise<string> =>
    urlOf(await box.listen((socket) => server.emit('connection', socket), await nextPort()));
  const gate = new Gate(blueprint.allowedHosts);
  const modelUrl = await serve(createServer({ keepAliveTimeout: 0 }, model));
  const environment = {
    ...baseEnvironment(blueprint.runtimes, home.inside, temporary),
    ...networkEnvironment(modelUrl, await serve(gate.server)),
  };

  const programs = new Map<string, Program & { port: number }>();
  for (const [name, program] of [...standInsOf(plan), ...Object.entries(plan.services)])
    programs.set(name, { ...program, port: program.port ?? (await nextPort()) });
  const agent = { ...plan.agent, port: plan.agent.port ?? (await nextPort()) };
  const values = {
    ...{ MODEL_URL: modelUrl, DATA: data, FILES: files },
    ...Object.fromEntries(Object.entries(stores.addresses).map(([name, address]) => [`STORE:${name}`, address])),
    ...Object.fromEntries([...programs].map(([name, { port }]) => [`URL:${name}`, urlOf(port)])),
  };
  const fillerFor = (port: number) => (text: string) => fill(text, { ...values, PORT: String(port) });
  const launchOf = (label: string, program: Program & { port: number }): Launch => {
    const filled = fillerFor(program.port);
    const own = Object.entries({ PORT: '{{PORT}}', ...program.env }).map(([name, value]) => [name, filled(value)]);
    const env = { ...environment, ...Object.fromEntries(own) };
    return { ...program, label, command: program.command.map(filled), cwd: join(repository.inside, program.cwd), env };
  };
  const labelOf = (name: string): string =>
    `the ${Object.hasOwn(plan.services, name) ? 'service' : 'stand-in'} ${name}`;

  return {
    box,
    stores,
    blockedHosts: gate.blocked,
    agent: launchOf('the agent', agent),
    services: new Map([...programs].map(([name, program]) => [name, launchOf(labelOf(name), program)])),
    fill: fillerFor(agent.port),
    emptyData: () => empty(data),
    restoreFiles: async () => {
      repository.restore();
      home.restore();
      empty(temporary);
      await box.sweep();
    },
  };
}

/** In a sandbox they are the same in every world and run, so that one in a prompt does not spoil a recording. */
function portSource({ plan, isConfined }: Blueprint, box: Box): () => Promise<number> {
  const taken = new Set(programsOf(plan).map(([, { port }]) => port));
  return async () => {
    for (let next = FIRST_PORT; ; next++) {
      const port = isConfined ? next : await box.freePort();
      if (taken.has(port)) continue;
      taken.add(port);
      return port;
    }
  };
}

function standInsOf({ stand_ins }: WorldPlan): [string, Program][] {
  return Object.entries(stand_ins).map(([name, { module }]) => {
    const command = [
      process.execPath,
      packagePath('dist/stand-in.js'),
      `{{FILES}}/${relative('world', module)}`,
      `{{STORE:${name}}}`,
    ];
    return [name, { command, cwd: '.', env: {}, start_seconds: 60, between_scenarios: 'keep' }];
  });
}

function urlOf(port: number): string {
  return `http://127.0.0.1:${port}`;
}

function empty(folder: string): void {
  for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true, force: true });
}
