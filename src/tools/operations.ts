// What an Agent may call. Each operation's schema is its list of flags.
import { z } from 'zod';
import type { Draft } from '../kernel/draft.ts';
import { KernelId, kernelIdOf, RecordId } from '../kernel/ids.ts';
import type { Journal, ReportingEpisode } from '../kernel/journal.ts';
import { selectShapes } from '../kernel/problem.ts';
import type { Records } from '../kernel/records.ts';
import { type Envelope, exitStatusOf } from '../kernel/results.ts';
import type { Task, TuneTask } from '../kernel/task.ts';
import { decodeText, parseJson } from '../system/files.ts';

/** All that one Session's capability opens. */
export type Desk = Omit<ReportingEpisode, 'readKernel'> & {
  draft: Draft;
  shapes: string[];
  measure(task: Task): Promise<Envelope>;
};

export type Scope = Desk & { records: Records; journal: Journal };
export type Answer = { body: object; exitCode?: number };

export type Operation = { about: string; flags: z.ZodObject; perform(flags: never, scope: Scope): Promise<Answer> };

function operation<Shape extends z.ZodRawShape>(
  about: string,
  shape: Shape,
  perform: (flags: z.infer<z.ZodObject<Shape>>, scope: Scope) => Promise<Answer>,
): Operation {
  return { about, flags: z.strictObject(shape), perform };
}

const ShapeIds = z.array(z.string()).optional();

export const OPERATIONS: Record<string, Operation> = {
  run: operation(
    'Checks and times kernel.py, or compares it with a baseline.',
    {
      mode: z.enum(['full', 'correctness_only']).default('full'),
      'shape-id': ShapeIds,
      'baseline-path': z.string().optional(),
    },
    async (flags, scope) => {
      const baselinePath = flags['baseline-path'];
      const baseline = baselinePath === undefined ? null : await seal(baselinePath, scope);
      const mode = baseline ? 'full' : flags.mode;
      return measure({ operation: 'evaluate', ...(await subjectOf(flags['shape-id'], scope)), baseline, mode }, scope);
    },
  ),

  tune: operation(
    'Races the settings that kernel.py declares, by successive halving.',
    { 'max-settings': z.coerce.number().int().min(2).max(64).default(24), 'shape-id': ShapeIds },
    async (flags, scope) => {
      return measure(
        { operation: 'tune', ...(await subjectOf(flags['shape-id'], scope)), maxSettings: flags['max-settings'] },
        scope,
      );
    },
  ),

  'record-read': operation('Prints an earlier result.', { 'record-id': RecordId }, async (flags, { records }) => ({
    body: (await records.require(flags['record-id'])).envelope,
  })),

  'kernel-read': operation(
    'Writes a measured kernel into scratch/.',
    { 'kernel-id': KernelId, 'output-path': z.string() },
    async ({ 'kernel-id': kernel_id, 'output-path': file }, { records, draft }) => {
      await draft.writeScratch(file, await records.readKernel(kernel_id));
      return { body: { status: 'written', kernel_id, file } };
    },
  ),

  'kernel-records': operation(
    "Lists a kernel's records; by default those of kernel.py.",
    { 'kernel-id': KernelId.optional() },
    async (flags, { records, draft, incumbent }) => {
      const kernel_id = flags['kernel-id'] ?? kernelIdOf(await draft.read('kernel.py'));
      return { body: { kernel_id, is_incumbent: kernel_id === incumbent, records: await records.listFor(kernel_id) } };
    },
  ),

  'episode-report': operation(
    'Ends the Episode.',
    { 'request-file': z.string() },
    async ({ 'request-file': path }, scope) => {
      const body = parseJson(decodeText(await scope.draft.read(path)), path, z.unknown());
      const { kernel } = await scope.journal.file(body, { ...scope, readKernel: () => scope.draft.read('kernel.py') });
      const next = kernel ? 'The kernel is sealed, and will be compared with the incumbent. ' : '';
      return { body: { status: 'accepted', message: `${next}End your turn.`, ...(kernel && { kernel_id: kernel }) } };
    },
  ),
};

async function seal(path: string, { records, draft }: Scope): Promise<string> {
  return records.addKernel(await draft.read(path));
}

async function subjectOf(shapeIds: string[] | undefined, scope: Scope): Promise<Pick<TuneTask, 'kernel' | 'shapes'>> {
  return { shapes: shapeIds ? selectShapes(scope.shapes, shapeIds) : null, kernel: await seal('kernel.py', scope) };
}

async function measure(task: Task, scope: Scope): Promise<Answer> {
  const envelope = await scope.measure(task);
  return { body: envelope, exitCode: exitStatusOf(envelope) };
}
