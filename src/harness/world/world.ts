// One agent with its services and stores, put back to a known state before each trial.
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../system/errors.ts';
import type { Tool } from '../bundle/contract.ts';
import type { Edit } from '../bundle/scenario.ts';
import type { StorePlan } from '../bundle/world-plan.ts';
import type { Row, Snapshot } from '../evidence.ts';
import { Fault } from '../fault.ts';
import { collectionOf } from '../stores/edits.ts';
import type { BoxProcess } from './box.ts';
import { Daemon, type HttpCall } from './daemon.ts';
import { storesOf } from './plan-rules.ts';
import type { Blueprint, Site } from './site.ts';
import { Tail } from './tail.ts';
import { broken, postToService, runCommand, type ToolResult } from './tool-call.ts';

export type { HttpCall };

export type AgentAccess = {
  /** Over kept-alive connections. */
  request(call: HttpCall): Promise<IncomingMessage>;
  connect(): Promise<Socket>;
  /** Starts the agent's own command, with `extra` arguments, for an agent that talks on stdin and stdout. */
  start(extra?: string[]): Promise<BoxProcess>;
  /** Starts another program with the agent's environment, placeholders and AGENT_URL. It outlives resets. */
  run(command: string[]): Promise<BoxProcess>;
};

const LOG_LENGTH = 8_000;
const HELD_IN_MEMORY = /process|memory|json/i;

export class World {
  readonly agent: AgentAccess;
  readonly #log = new Tail(LOG_LENGTH);
  readonly #services = new Map<string, Daemon>();
  /** In the order in which they start. */
  readonly #daemons: Daemon[];
  readonly #started = new Set<BoxProcess>();
  #hasCheckpoint = false;
  #doesStartWrite = false;

  constructor(
    private readonly site: Site,
    private readonly blueprint: Blueprint,
    private readonly onClose: () => void,
  ) {
    const server = new Daemon(site.box, site.agent, this.#log);
    for (const [name, launch] of site.services) this.#services.set(name, new Daemon(site.box, launch, this.#log));
    this.#daemons = [...this.#services.values(), ...(blueprint.isServer ? [server] : [])];
    this.agent = {
      request: (call) => server.request(call),
      connect: () => server.connect(),
      start: async (extra = []) => {
        const child = await this.#spawn([...site.agent.command, ...extra]);
        this.#started.add(child);
        return child;
      },
      run: (command) => this.#spawn(command.map(site.fill), { AGENT_URL: `http://127.0.0.1:${site.agent.port}` }),
    };
  }

  /**
   * Puts the stores back to their templates, applies `setup`, and has every program running and ready.
   * `onStarting` is called before any program is started for this scenario alone.
   * Throws Fault('environment'); a bad edit is Fault('scenario').
   */
  async reset(setup: Edit[], onStarting?: () => void): Promise<void> {
    this.#log.clear();
    this.site.blockedHosts.clear();
    await asFault(async () => {
      await Promise.all([...this.#started].map((child) => child.kill()));
      for (const { stdout } of this.#started) stdout.destroy();
      this.#started.clear();
      await this.#rewind();
      if (this.#daemons.some(({ isRunning }) => !isRunning)) onStarting?.();
      await this.#startWith(setup);
    });
  }

  apply(edits: Edit[]): Promise<void> {
    return asFault(() => this.site.stores.apply(edits));
  }

  /** Without the ignored collections. */
  snapshot(): Promise<Snapshot> {
    return asFault(() => this.site.stores.snapshot());
  }

  async callTool({ name, entry }: Tool, input: Row): Promise<ToolResult> {
    if (entry.mode === 'command') return runCommand(this.agent.run(entry.command), input);
    if (entry.mode !== 'service') return broken(`${name} is not run by the agent's caller`);
    const service = this.#services.get(entry.service);
    return service ? postToService(service, entry.path, input) : broken(`world.json has no service ${entry.service}`);
  }

  /** Since the last reset: the end of what its programs printed, whether one died, and hosts they were kept from. */
  diagnose(): { log: string; hasDied: boolean; blockedHosts: string[] } {
    const hasDied = this.#daemons.some((daemon) => daemon.hasDied);
    return { log: this.#log.text, hasDied, blockedHosts: [...this.site.blockedHosts] };
  }

  close(): Promise<void> {
    return this.site.close().finally(this.onClose);
  }

  /** Leaves the kept programs running, the others stopped, and the stores as the kept ones left them at their start. */
  async #rewind(): Promise<void> {
    const { stores } = this.site;
    const kept = this.#daemons.filter(({ isKept }) => isKept);
    const others = this.#daemons.filter(({ isKept }) => !isKept);
    const wind = async (stopped: Daemon[], isFresh: boolean): Promise<void> => {
      await Promise.all(stopped.map((daemon) => daemon.stop()));
      if (isFresh || stopped.length || this.site.agent.between_scenarios === 'restart') await this.site.restoreFiles();
      this.site.emptyData();
      await stores.reset({ isFresh });
    };

    if (this.#hasCheckpoint && kept.every(({ isRunning }) => isRunning)) {
      try {
        return await wind(others, false);
      } catch (error) {
        // A kept program that holds a lock lets go of it when it is stopped.
        if (!(error instanceof Fault && error.failure.code === 'store_locked')) throw error;
      }
    }
    this.#hasCheckpoint = false;
    await wind(this.#daemons, true);
    if (!kept.length) return;
    // A kept program may need those before it in order to start.
    const needed = this.#daemons.slice(0, this.#daemons.findLastIndex(({ isKept }) => isKept) + 1);
    await this.#start(needed);
    await Promise.all(others.map((daemon) => daemon.stop()));
    await stores.checkpoint();
    this.#hasCheckpoint = true;
  }

  /**
   * A program may read a file store only as it starts, so that is edited first. A database with a `path` is too,
   * unless the start turns out to make its tables or rewrite its rows.
   */
  async #startWith(setup: Edit[]): Promise<void> {
    const { stores } = this.site;
    if (this.#daemons.every(({ isRunning }) => isRunning)) return stores.apply(setup);
    const plans = Object.entries(storesOf(this.blueprint.plan));
    const planOf = (edit: Edit): StorePlan | undefined =>
      plans.find(([name]) => plans.length === 1 || collectionOf(edit).startsWith(`${name}.`))?.[1];
    const certain = setup.filter((edit) => HELD_IN_MEMORY.test(planOf(edit)?.kind ?? ''));
    const likely = setup.filter((edit) => certain.includes(edit) || planOf(edit)?.path);
    const rest = (early: Edit[]): Edit[] => setup.filter((edit) => !early.includes(edit));

    if (likely.length > certain.length && !this.#doesStartWrite) {
      if (await this.#survivesStart(likely)) return stores.apply(rest(likely));
      await this.#rewind();
    }
    await stores.apply(certain);
    await this.#start(this.#daemons);
    await stores.apply(rest(certain));
  }

  async #survivesStart(edits: Edit[]): Promise<boolean> {
    const { stores } = this.site;
    const edited = await stores.apply(edits).then(
      () => stores.snapshot(),
      () => null,
    );
    if (!edited) return false;
    await this.#start(this.#daemons);
    this.#doesStartWrite = !isDeepStrictEqual(edited, await stores.snapshot());
    return !this.#doesStartWrite;
  }

  async #start(daemons: Daemon[]): Promise<void> {
    for (const daemon of daemons) if (!daemon.isRunning) await daemon.start();
  }

  async #spawn(command: string[], also: Record<string, string> = {}): Promise<BoxProcess> {
    const { cwd, env } = this.site.agent;
    const child = await this.site.box.spawn(command, { cwd, env: { ...also, ...env } });
    this.#log.follow(child.stderr);
    return child;
  }
}

async function asFault<T>(act: () => Promise<T>): Promise<T> {
  try {
    return await act();
  } catch (error) {
    throw error instanceof Fault ? error : new Fault('environment', 'world_unavailable', messageOf(error));
  }
}
