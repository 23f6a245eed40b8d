// One sandbox with a network of its own or, unconfined, just a tree of processes.
import { type AddressInfo, type Server, Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { codeOf, InfrastructureError, InputError } from '../../system/errors.ts';
import { type Guarded, spawnGuarded } from '../../system/guardian.ts';
import { packagePath } from '../../system/paths.ts';
import { type Confinement, cannotConfine, confining, TEMPORARY } from './confinement.ts';
import type { Notice, Order } from './keeper.ts';
import { searchPathInside } from './runtimes.ts';
import { Tail } from './tail.ts';

export type BoxOptions = Confinement & { isConfined: boolean };

/** `exited` is null after a signal. `kill` also ends whatever it started. */
export type BoxProcess = {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  exited: Promise<number | null>;
  kill(): Promise<void>;
};

type Handle = Server | Socket | undefined;
type Pending = { handles: Handle[]; resolve(handles: Handle[]): void; reject(error: Error): void };

const KEEPER_OPTIONS = { ipc: true, serialization: 'json', buffer: false, stdin: 'ignore', stdout: 'ignore' } as const;

export class Box {
  readonly #keeper: Guarded<typeof KEEPER_OPTIONS>;
  readonly #pending = new Map<number, Pending>();
  readonly #exits = new Map<number, (status: number | null) => void>();
  readonly #servers = new Set<Server>();
  readonly #sockets = new Set<Socket>();
  #orderCount = 0;
  #hasEnded = false;

  /** Paths are the same inside and outside. The operator's languages and Assay's dist/ are always visible. */
  static async open(options: BoxOptions): Promise<Box> {
    const keeper = [process.execPath, packagePath('dist/keeper.cjs')];
    const box = new Box(options.isConfined ? [...(await confining(options)), ...keeper, ...TEMPORARY] : keeper);
    const { subprocess } = box.#keeper;
    const complaint = new Tail(1_000).follow(subprocess.stderr);
    try {
      await box.#ask({ type: 'greet' });
      return box;
    } catch {
      const { shortMessage } = await subprocess;
      const cause = complaint.text.trim() || String(shortMessage).replace(/: .*/s, '');
      throw options.isConfined ? cannotConfine(cause) : new InfrastructureError(`a world does not start: ${cause}`);
    }
  }

  private constructor([file = '', ...args]: string[]) {
    this.#keeper = spawnGuarded(file, args, KEEPER_OPTIONS);
    this.#keeper.subprocess.on('message', (notice, handle) => this.#hear(notice as Notice, handle as Handle));
    this.#keeper.subprocess.then(() => this.#end());
  }

  /** Listens on the box's 127.0.0.1; connections arrive in this process. Returns the port. */
  async listen(onConnection: (socket: Socket) => void, port = 0): Promise<number> {
    const server = await this.#serve(port);
    this.#servers.add(server.on('connection', (socket) => onConnection(this.#adopt(socket).setNoDelay())));
    return (server.address() as AddressInfo).port;
  }

  /** One on which nothing in the box listens just now. */
  async freePort(): Promise<number> {
    const server = await this.#serve(0);
    const { port } = server.address() as AddressInfo;
    server.close();
    return port;
  }

  async connect(port: number): Promise<Socket> {
    const [socket] = await this.#ask({ type: 'connect', port });
    return this.#adopt(socket).setNoDelay();
  }

  /** `env` is its whole environment, but for a default PATH. Throws InputError if it cannot be started. */
  async spawn(command: string[], { cwd, env }: { cwd: string; env: Record<string, string> }): Promise<BoxProcess> {
    const child = this.#orderCount;
    const exited = new Promise<number | null>((resolve) => this.#exits.set(child, resolve));
    const order = { type: 'spawn', command, cwd, env: { PATH: searchPathInside(), ...env } } as const;
    const [stdin, stdout, stderr] = await this.#ask(order).catch((error: Error) => {
      this.#exits.delete(child);
      if (error instanceof InfrastructureError) throw error;
      const cause = codeOf(error) === 'ENOENT' ? `there is no such program, or no folder ${cwd}` : error.message;
      throw new InputError(`cannot start ${command[0]}: ${cause}`);
    });
    const kill = async (): Promise<void> => {
      // If the box has ended, so has the child.
      await this.#ask({ type: 'kill', child }).catch(() => {});
      await exited;
    };
    return { stdin: this.#adopt(stdin), stdout: this.#adopt(stdout), stderr: this.#adopt(stderr), exited, kill };
  }

  /** Empties the box's own /tmp and /dev/shm, if it has them. */
  async sweep(): Promise<void> {
    await this.#ask({ type: 'sweep' });
  }

  async close(): Promise<void> {
    await this.#keeper.killTree();
    await this.#keeper.subprocess;
    this.#end();
  }

  async #serve(port: number): Promise<Server> {
    return (await this.#ask({ type: 'listen', port }))[0] as Server;
  }

  /** The stdin of a child that ends at once is closed before it can be handed over. */
  #adopt(handle: Handle): Socket {
    if (!(handle instanceof Socket)) return new Socket().destroy();
    this.#sockets.add(handle);
    // A peer may go at any time, which its reader learns from 'close'.
    return handle.on('error', () => {}).once('close', () => this.#sockets.delete(handle));
  }

  #ask(order: Order): Promise<Handle[]> {
    const id = this.#orderCount++;
    return new Promise((resolve, reject) => {
      this.#pending.set(id, { handles: [], resolve, reject });
      if (this.#hasEnded) this.#end();
      // A failure to send means that the keeper is ending, which is dealt with.
      else this.#keeper.subprocess.send?.({ id, order }, () => {});
    });
  }

  #hear(notice: Notice, handle: Handle): void {
    const pending = this.#pending.get(notice.id);
    if (notice.type === 'handle') pending?.handles.push(handle);
    else if (notice.type === 'exited') {
      this.#exits.get(notice.id)?.(notice.status);
      this.#exits.delete(notice.id);
    } else {
      this.#pending.delete(notice.id);
      if (notice.type === 'failed') pending?.reject(Object.assign(new Error(notice.message), { code: notice.code }));
      else pending?.resolve(pending.handles);
    }
  }

  #end(): void {
    this.#hasEnded = true;
    for (const { reject } of this.#pending.values()) reject(new InfrastructureError('the sandbox has ended'));
    for (const resolve of this.#exits.values()) resolve(null);
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
    for (const each of [this.#pending, this.#exits, this.#servers]) each.clear();
  }
}
