import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { digestOf } from '../../system/digest.ts';
import { Edit, type Scenario } from '../bundle/scenario.ts';
import type { Evidence, Snapshot } from '../evidence.ts';
import { Fault } from '../fault.ts';
import type { Verdict } from '../receipt.ts';
import type { Answer, Task } from './examination.ts';
import { ExaminerProcess } from './examiner-process.ts';

const LIMIT_MS = 15_000;
/** Node never unloads a module, so the process is replaced after this many. */
const MAX_LOADED_FILES = 1_000;
const FOLDERS = ['checks', 'scenarios'];
const RELATIVE_IMPORT = /(?<=['"])\.\.?\/[^'"\n]+\.(?:[cm]?js|json)(?=['"])/g;
const NO_CONVERSATION = { changes: [], calls: [], transcript: [], edits: [] };

/** The files of a bundle that `isSealed` are not watched for edits. */
type Options = { isConfined: boolean; isSealed?: boolean; limitMs?: number };

/** Runs the bundle's own code in a Box that no agent shares. Calls take turns. */
export class Examiner {
  #process: ExaminerProcess | null = null;
  /** The version of each folder and file that the process has seen. */
  #versions = new Map<string, string>();
  #queue: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  static async open(bundleFolder: string, options: Options): Promise<Examiner> {
    const examiner = new Examiner(realpathSync(bundleFolder), options);
    // Worlds need not wait for it. If it fails, its first use tries again and says why.
    examiner.#queue = examiner.#restart().catch(() => {});
    return examiner;
  }

  private constructor(
    private readonly folder: string,
    private readonly options: Options,
  ) {}

  /** The scenario's `setup` list, and then the edits of its `setup` function. */
  async setupOf({ name, setup, expected }: Scenario, base: Snapshot): Promise<Edit[]> {
    const file = `scenarios/${name}.mjs`;
    if (!existsSync(join(this.folder, file))) return setup;
    const answer = await this.#examine(file, { ...NO_CONVERSATION, role: 'setup', expected, edits: setup }, base);
    if (answer.kind !== 'yes') {
      const code = answer.kind === 'broken' ? 'setup_broken' : 'setup_not_applied';
      throw new Fault('scenario', code, `${file}: setup ${describe(answer)}`);
    }
    const bad = answer.edits.find((edit) => !Edit.safeParse(edit).success);
    if (bad)
      throw new Fault('scenario', 'setup_broken', `${file}: setup made a malformed edit, ${JSON.stringify(bad)}`);
    return answer.edits;
  }

  async requireReady({ name, expected }: Scenario, state: Snapshot): Promise<void> {
    const file = `scenarios/${name}.mjs`;
    if (!existsSync(join(this.folder, file))) return;
    const answer = await this.#examine(file, { ...NO_CONVERSATION, role: 'ready', expected }, state);
    if (answer.kind === 'yes') return;
    const code = answer.kind === 'no' ? 'not_ready' : 'ready_broken';
    throw new Fault('scenario', code, `${file}: ready ${describe(answer)}`);
  }

  /** One verdict for each name. A broken check has `held: null`. */
  check(names: string[], { expected }: Scenario, { before, ...conversation }: Evidence): Promise<Verdict[]> {
    const { changes, calls, transcript } = conversation;
    const task = { role: 'check' as const, changes, calls, transcript, expected, edits: [] };
    return Promise.all(
      names.map(async (name) => {
        const file = `checks/${name}.mjs`;
        return { name, ...verdictOf(file, await this.#examine(file, task, before)), judged: false };
      }),
    );
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    // Ending the process first spares the wait for a check that loops.
    await this.#stop();
    await this.#queue;
    await this.#stop();
  }

  #examine(file: string, task: Omit<Task, 'path'>, snapshot: Snapshot): Promise<Answer> {
    const path = join(this.folder, file);
    const answer = this.#queue.then(async (): Promise<Answer> => {
      if (this.#isClosed) throw new Fault('infrastructure', 'examiner_failed', 'The examiner is closed');
      if (!isFile(path)) return { kind: 'broken', reason: 'is missing' };
      const examiner = await this.#processFor(path);
      await examiner.show(snapshot);
      return examiner.perform({ ...task, path }, this.options.limitMs ?? LIMIT_MS);
    });
    this.#queue = answer.catch(() => {});
    return answer;
  }

  /** One that is sound, and holds no older version of the file or of what it imports. */
  async #processFor(path: string): Promise<ExaminerProcess> {
    if (this.options.isSealed && this.#versions.has(path) && this.#process?.isSpoilt === false) return this.#process;
    const versions = this.#addVersions(path, this.#folderVersions());
    const isStale = [...versions].some(([seen, version]) => (this.#versions.get(seen) ?? version) !== version);
    const isFit = !isStale && this.#versions.size < MAX_LOADED_FILES;
    const examiner = isFit && this.#process?.isSpoilt === false ? this.#process : await this.#restart();
    for (const [seen, version] of versions) this.#versions.set(seen, version);
    return examiner;
  }

  /** A Box does not see a folder that was made, or made anew, after it opened. */
  #folderVersions(): Map<string, string> {
    const versionOf = (path: string): string => {
      const stats = statSync(path, { throwIfNoEntry: false });
      return `${stats?.ino} ${stats?.birthtimeMs}`;
    };
    return new Map(this.#folders().map((path) => [path, versionOf(path)]));
  }

  #addVersions(path: string, versions: Map<string, string>): Map<string, string> {
    if (versions.has(path) || !this.#folders().some((folder) => path.startsWith(folder + sep))) return versions;
    const source = isFile(path) ? readFileSync(path, 'utf8') : null;
    versions.set(path, source === null ? 'missing' : digestOf(source));
    for (const imported of source?.match(RELATIVE_IMPORT) ?? []) {
      this.#addVersions(join(dirname(path), imported), versions);
    }
    return versions;
  }

  #folders(): string[] {
    return FOLDERS.map((name) => join(this.folder, name));
  }

  async #restart(): Promise<ExaminerProcess> {
    await this.#stop();
    this.#versions = this.#folderVersions();
    this.#process = await ExaminerProcess.start(this.#folders().filter(existsSync), this.options.isConfined);
    return this.#process;
  }

  async #stop(): Promise<void> {
    const stopping = this.#process;
    this.#process = null;
    await stopping?.close();
  }
}

function verdictOf(file: string, answer: Answer): Pick<Verdict, 'held' | 'reason'> {
  if (answer.kind === 'yes') return { held: true, reason: '' };
  if (answer.kind === 'no') return { held: false, reason: answer.reason };
  return { held: answer.kind === 'false' ? false : null, reason: `${file} ${describe(answer)}` };
}

function describe(answer: Exclude<Answer, { kind: 'yes' }>): string {
  if (answer.kind === 'false') return 'returned false';
  if (answer.kind === 'other') return `returned ${answer.value}, which is not true, a reason or nothing`;
  return answer.kind === 'no' ? `said: ${answer.reason}` : answer.reason;
}

function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}
