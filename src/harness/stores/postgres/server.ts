// A private PostgreSQL server on a Unix socket, which dies with Assay.
import { existsSync } from 'node:fs';
import { chown, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { digestOf, randomHex } from '../../../system/digest.ts';
import { InfrastructureError } from '../../../system/errors.ts';
import { type Guarded, makeScratchFolder, runGuarded, spawnIndelibly } from '../../../system/guardian.ts';
import { waitForLock } from '../../../system/lock.ts';
import { cachePath } from '../../../system/paths.ts';
import { supplyPostgres } from '../../../system/setup/postgres.ts';
import type { Program, Report } from '../../../system/setup/supply.ts';

/** A role may open only the database of its own name. */
export type Login = { name: string; password: string };

const SUPERUSER = 'assay';
const PORT = 5432;
const NOBODY = 65_534;
const START_MS = 60_000;
const isRoot = process.getuid?.() === 0;

// PostgreSQL refuses to be root. Like any other user's server, it can still reach that user's private folders.
const AS_SERVER = isRoot
  ? [
      'setpriv',
      `--reuid=${NOBODY}`,
      `--regid=${NOBODY}`,
      '--clear-groups',
      '--securebits=+no_setuid_fixup',
      '--inh-caps=+dac_override',
      '--ambient-caps=+dac_override',
      '--',
    ]
  : [];

const SETTINGS = {
  listen_addresses: '',
  port: PORT,
  max_connections: 500,
  shared_buffers: '32MB',
  dynamic_shared_memory_type: 'mmap',
  fsync: 'off',
  full_page_writes: 'off',
  wal_level: 'minimal',
  max_wal_senders: 0,
  max_wal_size: '128MB',
  jit: 'off',
  timezone: 'UTC',
  log_min_messages: 'fatal',
};

export class Server {
  readonly socket: string;
  #hasEnded = false;

  private constructor(
    private readonly program: Program,
    private readonly folder: string,
    private readonly password: string,
    private readonly guarded: Guarded,
  ) {
    this.socket = join(folder, `.s.PGSQL.${PORT}`);
    void guarded.subprocess.then(() => {
      this.#hasEnded = true;
    });
  }

  static async start(report: Report): Promise<Server> {
    const program = await supplyPostgres(report);
    const [cached, folder] = [await cachedCluster(program), makeScratchFolder()];
    await runGuarded('cp', ['-a', join(cached, 'data'), folder]);
    const settings = {
      ...SETTINGS,
      unix_socket_directories: `"${folder}"`,
      // The passwords are random, so a slow hash would only slow an agent that connects for each tool call.
      ...(Number(program.version) >= 16 ? { scram_iterations: 1 } : { password_encryption: 'md5' }),
    };
    const options = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
    const password = await readFile(join(cached, 'password'), 'utf8');
    // It overwrites its environment with its title, so the usual mark would be lost.
    const guarded = await spawnIndelibly([...AS_SERVER, program.path, '-D', join(folder, 'data'), ...options], {
      cwd: '/',
      env: environment(),
      stdin: 'ignore',
      buffer: false,
    });
    const server = new Server(program, folder, password, guarded as Guarded);
    await server.#untilReady();
    return server;
  }

  /** Every setting is given, so that none comes from the operator's PG variables. */
  async connect({ name, password }: Login, options = '', database = name): Promise<pg.Client> {
    const client = new pg.Client({
      host: this.folder,
      port: PORT,
      user: name,
      password,
      database,
      ssl: false,
      options: `-c client_min_messages=error ${options}`,
    });
    // The next query reports a lost connection.
    client.on('error', () => {});
    await client.connect();
    return client;
  }

  /** Never in a database where others have made anything, since their code could then run with its rights. */
  async asSuperuser(statements: string[], database = 'postgres'): Promise<void> {
    const client = await this.connect({ name: SUPERUSER, password: this.password }, '', database);
    try {
      for (const statement of statements) await client.query(statement);
    } finally {
      await client.end();
    }
  }

  dump({ name, password }: Login): Promise<string> {
    const env = { ...environment(), PGHOST: this.folder, PGPORT: String(PORT), PGUSER: name, PGPASSWORD: password };
    return runGuarded(beside(this.program, 'pg_dump'), ['--lock-wait-timeout=2000', name], { env });
  }

  /** The SQL in an archive that `pg_dump --format=custom` wrote. */
  unpack(archive: Buffer): Promise<string> {
    return runGuarded(beside(this.program, 'pg_restore'), ['--file=-'], { env: environment(), input: archive });
  }

  async stop(): Promise<void> {
    // This ends it at once, but lets it give back its shared memory.
    this.guarded.subprocess.kill('SIGQUIT');
    await this.guarded.subprocess;
    await rm(this.folder, { recursive: true, force: true });
  }

  async #untilReady(): Promise<void> {
    let log = '';
    this.guarded.subprocess.stderr?.on('data', (chunk) => {
      log = (log + chunk).slice(-2_000);
    });
    for (
      const deadline = performance.now() + START_MS;
      !this.#hasEnded && performance.now() < deadline;
      await sleep(10)
    )
      if (
        await this.asSuperuser([]).then(
          () => true,
          () => false,
        )
      )
        return;
    await this.stop();
    throw new InfrastructureError(`PostgreSQL did not start: ${log}`);
  }
}

const beside = ({ path }: Program, name: string): string => join(dirname(path), name);

const environment = (): NodeJS.ProcessEnv => ({
  PATH: process.env.PATH,
  LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH,
  TZ: 'UTC',
});

/** A folder with a new cluster in data/, and its superuser's password. */
async function cachedCluster(program: Program): Promise<string> {
  const folder = cachePath('clusters', digestOf(JSON.stringify([program, process.getuid?.()])));
  if (existsSync(folder)) return folder;
  await mkdir(dirname(folder), { recursive: true });
  const lock = await waitForLock(`${folder}.lock`);
  try {
    if (!existsSync(folder)) await rename(await initialise(program, `${folder}.partial`), folder);
    return folder;
  } finally {
    lock.release();
  }
}

async function initialise(program: Program, folder: string): Promise<string> {
  const [data, password] = [join(folder, 'data'), join(folder, 'password')];
  await rm(folder, { recursive: true, force: true });
  await mkdir(data, { recursive: true, mode: 0o700 });
  await writeFile(password, randomHex(), { mode: 0o600 });
  if (isRoot) await chown(data, NOBODY, NOBODY);
  const [file = '', ...args] = [...AS_SERVER, beside(program, 'initdb'), `--pgdata=${data}`, `--pwfile=${password}`];
  const options = [
    `--username=${SUPERUSER}`,
    '--auth=reject',
    '--encoding=UTF8',
    '--locale=C.UTF-8',
    '--wal-segsize=1',
  ];
  await runGuarded(file, [...args, ...options, '--no-sync'], { cwd: '/', env: environment() });
  await writeFile(join(data, 'pg_hba.conf'), `local all ${SUPERUSER} password\nlocal sameuser all password\n`);
  return folder;
}
