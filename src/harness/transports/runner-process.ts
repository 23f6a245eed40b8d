// Finds a written runner, proves that it loads, and talks to the process that hosts it.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { InputError } from '../../system/errors.ts';
import { describeIssues } from '../../system/files.ts';
import { packagePath } from '../../system/paths.ts';
import { Fields } from '../bundle/contract.ts';
import { Fault } from '../fault.ts';
import { Box, type BoxProcess } from '../world/box.ts';
import { Child } from './child.ts';
import { jsonOrUndefined, linesOf } from './events.ts';
import { within } from './limits.ts';
import { MARK, type Order, type Report } from './runner-protocol.ts';

const LOAD_MS = 30_000;
const SPEC = /^(?:world\/)?([\w-]+(?:[./][\w-]+)*?)(\.[cm]?js)?:([A-Za-z_$][\w$]*)$/;

/** `module` is a path within world/. */
export type Runner = { module: string; name: string };

/** `files` is where the process sees world/. */
export function hostCommand({ module, name }: Runner, files: string): string[] {
  return [process.execPath, packagePath('dist/runner.cjs'), join(files, module), name];
}

const Reports: z.ZodType<Report> = z.discriminatedUnion('type', [
  z.object({ type: z.literal('loaded') }),
  z.object({ type: z.literal('next'), id: z.int(), heard: z.string().nullable() }),
  z.object({ type: z.literal('tool'), id: z.int(), tool: z.string(), input: Fields }),
  z.object({ type: z.literal('done'), outcome: z.unknown(), absent: z.array(z.string()) }),
  z.object({ type: z.literal('failed'), isAgents: z.boolean(), message: z.string() }),
]);

export function brokenRunner(problem: string): Fault {
  return new Fault('simulator', 'runner_failed', `The runner ${problem}`);
}

export class RunnerProcess {
  readonly child: Child;
  readonly #lines: AsyncGenerator<string>;

  constructor(process: BoxProcess) {
    this.child = new Child(process);
    this.#lines = linesOf(this.child.output);
  }

  send(order: Order): void {
    this.child.process.stdin.write(`${JSON.stringify(order)}\n`);
  }

  receive(ms: number, signal: AbortSignal): Promise<Report> {
    const late = (): Fault => brokenRunner(`was silent for ${ms / 1_000} s`);
    return within(ms, signal, late, () => this.#next());
  }

  async awaitLoad(signal: AbortSignal): Promise<void> {
    const report = await this.receive(LOAD_MS, signal);
    if (report.type === 'failed') throw brokenRunner(`does not load: ${report.message}`);
  }

  async #next(): Promise<Report> {
    this.child.meter.reset();
    for (;;) {
      const line = await this.#lines.next().catch((error: unknown) => {
        throw brokenRunner(error instanceof Fault ? 'sent more than the limit of 8 MiB at once' : `was lost: ${error}`);
      });
      if (line.done) throw brokenRunner(await this.child.obituary());
      if (!line.value.startsWith(MARK)) continue;
      const report = Reports.safeParse(jsonOrUndefined(line.value.slice(MARK.length)));
      if (report.success) return report.data;
      throw brokenRunner(`passed a wrong argument (${describeIssues(report.error)})`);
    }
  }
}

function findRunner(world: string, spec: string): Runner {
  const [, module, extension, name] = SPEC.exec(spec) ?? [];
  if (!module || !name) throw new InputError(`The runner "${spec}" must be module:export, for a module in world/`);
  const base = extension ? module : module.replaceAll('.', '/');
  const candidates = (extension ? [extension] : ['.mjs', '.js', '.cjs']).map((ending) => base + ending);
  const file = candidates.find((path) => existsSync(join(world, path)));
  if (!file) throw new InputError(`The runner ${join(world, candidates[0] as string)} does not exist`);
  return { module: file, name };
}

/** Loads it once, in a box of its own, since it is somebody else's code. */
export async function loadRunner(bundleFolder: string, spec: string, isConfined: boolean): Promise<Runner> {
  const world = resolve(bundleFolder, 'world');
  const runner = findRunner(world, spec);
  const box = await Box.open({ writable: [], readOnly: [world], isConfined });
  try {
    const host = new RunnerProcess(await box.spawn(hostCommand(runner, world), { cwd: world, env: {} }));
    await host.awaitLoad(new AbortController().signal);
    return runner;
  } catch (error) {
    throw error instanceof Fault ? new InputError(`${join(world, runner.module)}: ${error.message}`) : error;
  } finally {
    await box.close();
  }
}
