// A program of a world that listens on a port: the agent, a service or a stand-in.
import { Agent, type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../system/errors.ts';
import type { Program } from '../bundle/world-plan.ts';
import { Fault } from '../fault.ts';
import type { Box, BoxProcess } from './box.ts';
import { drained, endingOf } from './run-to-end.ts';
import { Tail } from './tail.ts';

export type HttpCall = {
  method: string;
  path: string;
  headers?: Record<string, string>;
  body?: string;
  signal: AbortSignal;
};

/** A program with its placeholders filled, its whole environment, and an absolute `cwd`. */
export type Launch = Program & { label: string; port: number };

const POLL_MS = 10;
const DEATH_NOTICE_MS = 100;

/** Under any server's own limit, or a request could be sent on a connection just as the server closes it. */
const IDLE_MS = 1_000;

export class Daemon {
  readonly #connections = new Agent({ keepAlive: true, timeout: IDLE_MS });
  #child: BoxProcess | null = null;
  #ending: string | null = null;

  constructor(
    private readonly box: Box,
    readonly launch: Launch,
    private readonly log: Tail,
  ) {
    const createConnection = (_: unknown, done: (error: Error | null, socket?: Socket) => void): void => {
      this.connect().then((socket) => done(null, socket), done);
    };
    Object.assign(this.#connections, { createConnection });
  }

  get isKept(): boolean {
    return this.launch.between_scenarios === 'keep';
  }

  get hasDied(): boolean {
    return this.#ending !== null;
  }

  get isRunning(): boolean {
    return this.#child !== null && !this.hasDied;
  }

  /** Returns once it is ready. */
  async start(): Promise<void> {
    const { label, command, port } = this.launch;
    if (await this.#isPortOpen())
      throw new Fault('environment', 'port_taken', `${label} cannot start, as something else listens on port ${port}`);
    const child = await this.box.spawn(command, this.launch).catch((error: unknown) => {
      throw new Fault('environment', 'start_failed', `${label}: ${messageOf(error)}`);
    });
    this.#child = child;
    this.log.follow(child.stdout, child.stderr);
    const output = new Tail(1_500).follow(child.stdout, child.stderr);
    child.exited.then((status) => {
      if (this.#child !== child) return;
      this.#ending = endingOf(status);
      this.log.add(`${label} ${this.#ending}\n`);
    });
    const problem = await this.#waitUntilReady();
    if (!problem) return;
    await this.stop();
    await drained(child.stdout, child.stderr);
    throw new Fault('environment', 'start_failed', `${label} ${problem}\n${output.text}`.trim());
  }

  async stop(): Promise<void> {
    const child = this.#child;
    this.#child = null;
    this.#ending = null;
    this.#connections.destroy();
    await child?.kill();
    child?.stdin.destroy();
  }

  connect(): Promise<Socket> {
    return this.box.connect(this.launch.port);
  }

  async request(call: HttpCall): Promise<IncomingMessage> {
    try {
      return await this.#send(call);
    } catch (error) {
      // A death is the likeliest cause, and the connection tells of it sooner than the Box does.
      if (this.#child && !call.signal.aborted) await Promise.race([this.#child.exited, sleep(DEATH_NOTICE_MS)]);
      throw error;
    }
  }

  #send({ body, ...call }: HttpCall): Promise<IncomingMessage> {
    const target = { host: '127.0.0.1', port: this.launch.port, agent: this.#connections };
    return new Promise((resolve, reject) =>
      request({ ...call, ...target }, resolve)
        .on('error', reject)
        .end(body),
    );
  }

  async #waitUntilReady(): Promise<string | null> {
    const { start_seconds, health_path, port } = this.launch;
    const signal = AbortSignal.timeout(Math.ceil(start_seconds * 1_000));
    let lack = `nothing listens on port ${port}`;
    for (; !signal.aborted; await sleep(POLL_MS)) {
      if (this.#ending) return `${this.#ending} before it was ready`;
      if (!(await this.#isPortOpen())) continue;
      if (!health_path) return null;
      const response = await this.#send({ method: 'GET', path: health_path, signal }).catch(() => null);
      const status = response?.on('error', () => {}).resume().statusCode;
      if (status && status < 500) return null;
      if (status || !lack.startsWith(health_path))
        lack = `${health_path} ${status ? `answers ${status}` : 'does not answer'}`;
    }
    return `was not ready within ${start_seconds} s: ${lack}`;
  }

  #isPortOpen(): Promise<boolean> {
    return this.connect().then(
      (socket) => Boolean(socket.destroy()),
      () => false,
    );
  }
}
