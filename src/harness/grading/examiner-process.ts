import { packagePath } from '../../system/paths.ts';
import type { Row, Snapshot } from '../evidence.ts';
import { Fault } from '../fault.ts';
import { Box, type BoxProcess } from '../world/box.ts';
import { type Answer, RESPONSE_MARK, type Response, type Task } from './examination.ts';

const LOAD_LIMIT_MS = 60_000;
const MAX_QUOTED_LENGTH = 1_000;
/** Frozen intrinsics keep one check from changing, say, Array.prototype under the others. */
const NODE_FLAGS = ['--frozen-intrinsics', '--no-warnings', '--max-old-space-size=2048'];

/** One life of the Examiner's process. It takes one request at a time. */
export class ExaminerProcess {
  isSpoilt = false;
  #sent = new Map<string, { rows: Row[]; json: string }>();
  #printed = '';
  #errors = '';
  #settle: (answer: Answer) => void = () => {};

  static async start(readOnly: string[], isConfined: boolean): Promise<ExaminerProcess> {
    const box = await Box.open({ writable: [], readOnly, isConfined });
    try {
      const command = [process.execPath, ...NODE_FLAGS, packagePath('dist', 'examiner.cjs')];
      const child = await box.spawn(command, { cwd: packagePath('dist'), env: { TZ: 'UTC' } });
      const started = new ExaminerProcess(box, child);
      await started.#load('{}');
      return started;
    } catch (error) {
      await box.close();
      throw error;
    }
  }

  private constructor(
    private readonly box: Box,
    private readonly child: BoxProcess,
  ) {
    child.stdin.on('error', () => {});
    child.stdout.setEncoding('utf8').on('data', (text: string) => this.#hear(text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#errors = (this.#errors + text).slice(-MAX_QUOTED_LENGTH);
    });
    void child.exited.then((status) => {
      const error = /^\w*Error\b.*|^FATAL ERROR.*/m.exec(this.#errors)?.[0];
      this.#spoil(`ended its process${status === null ? '' : ` with status ${status}`}${error ? `: ${error}` : ''}`);
    });
  }

  /** Sends only the collections that differ from those last sent. */
  async show(snapshot: Snapshot): Promise<void> {
    const earlier = this.#sent;
    this.#sent = new Map();
    let isSame = earlier.size === Object.keys(snapshot).length;
    const members = Object.entries(snapshot).map(([name, collection]) => {
      const known = earlier.get(name);
      const json = known?.rows === collection.rows ? known.json : JSON.stringify(collection);
      this.#sent.set(name, { rows: collection.rows, json });
      isSame &&= json === known?.json;
      return `${JSON.stringify(name)}:${json === known?.json ? 'null' : json}`;
    });
    if (!isSame) await this.#load(`{${members.join()}}`);
  }

  perform(task: Task, limitMs: number): Promise<Answer> {
    return this.#request(JSON.stringify({ task }), limitMs);
  }

  async close(): Promise<void> {
    await this.child.kill();
    await this.box.close();
  }

  async #load(snapshot: string): Promise<void> {
    const answer = await this.#request(`{"snapshot":${snapshot}}`, LOAD_LIMIT_MS);
    if (answer.kind === 'broken') throw new Fault('infrastructure', 'examiner_failed', `The examiner ${answer.reason}`);
  }

  #request(line: string, limitMs: number): Promise<Answer> {
    const timer = setTimeout(() => this.#spoil(`did not finish in ${limitMs / 1_000} s`), limitMs);
    this.#errors = '';
    return new Promise<Answer>((resolve) => {
      this.#settle = resolve;
      this.child.stdin.write(`${line}\n`);
    }).finally(() => clearTimeout(timer));
  }

  #hear(text: string): void {
    if (this.isSpoilt) return;
    this.#printed += text;
    if (!RESPONSE_MARK.startsWith(this.#printed.slice(0, RESPONSE_MARK.length))) {
      const junk = JSON.stringify(this.#printed.split(RESPONSE_MARK)[0]?.slice(0, 100));
      this.#spoil(`printed ${junk}; return a reason instead`);
    } else if (text.endsWith('\n')) {
      this.#accept(this.#printed.slice(RESPONSE_MARK.length));
      this.#printed = '';
    }
  }

  #accept(line: string): void {
    try {
      const { answer, isSpoilt }: Response = JSON.parse(line);
      if (!answer.kind) throw new Error('no answer');
      this.isSpoilt = isSpoilt;
      this.#settle(answer);
    } catch {
      this.#spoil('printed over its answer');
    }
  }

  #spoil(reason: string): void {
    this.isSpoilt = true;
    this.#settle({ kind: 'broken', reason });
  }
}
