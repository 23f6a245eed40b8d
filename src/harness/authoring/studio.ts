// The folder that authoring fills, and the one world in which submissions are tried before they reach it.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { digestOf } from '../../system/digest.ts';
import { InputError } from '../../system/errors.ts';
import { readJsonFile, replaceFile } from '../../system/files.ts';
import type { Folder } from '../../system/folder.ts';
import { makeScratchFolder } from '../../system/guardian.ts';
import { Contract } from '../bundle/contract.ts';
import { secretFinder } from '../bundle/secrets.ts';
import { Fault } from '../fault.ts';
import { Workshop } from '../workshop.ts';
import type { WorldOptions } from '../world/worlds.ts';
import { Gap } from './brief.ts';
import {
  ALL_PARTS,
  applyChanges,
  type BundleFiles,
  digestOfFiles,
  isOfWorld,
  jsonFile,
  only,
  parseFile,
  readParts,
} from './bundle-files.ts';

/** What was found of some files. It holds for as long as their digest is `basis`. */
const Finding = z.object({ basis: z.string(), problems: z.array(z.string()) });
export type Finding = z.infer<typeof Finding>;

const format = z.literal(1);
const CHECKPOINTS = {
  understand: z.object({ format, basis: z.string() }),
  build: Finding.extend({ format }),
  scenarios: z.object({ format, proofs: z.record(z.string(), Finding) }),
  review: z.object({ format, basis: z.string(), gaps: z.array(Gap) }),
  questions: z.object({ format, asked: z.array(z.object({ question: z.string(), answer: z.string().nullable() })) }),
};
type Checkpoint<Name extends keyof typeof CHECKPOINTS> = z.infer<(typeof CHECKPOINTS)[Name]>;

const checkpointPath = (out: string, name: string): string => join(out, 'checkpoints', `${name}.json`);

export async function readCheckpoint<Name extends keyof typeof CHECKPOINTS>(
  out: string,
  name: Name,
): Promise<Checkpoint<Name> | null> {
  const path = checkpointPath(out, name);
  if (!existsSync(path)) return null;
  return (await readJsonFile<unknown>(path, 'the checkpoint', CHECKPOINTS[name])) as Checkpoint<Name>;
}

export class Studio {
  readonly bundle: string;
  readonly #staging = makeScratchFolder();
  readonly #closing = new AbortController();
  readonly #startedAt = new Date().toISOString();
  readonly #published = new Set<string>();
  #staged: BundleFiles = {};
  #open: { basis: string; workshop: Workshop } | null = null;
  #lastTurn: Promise<unknown> = Promise.resolve();

  /** `repository` is the copy that Agents see. */
  constructor(
    readonly out: Folder,
    readonly repository: { folder: string; digest: string },
    readonly options: WorldOptions,
  ) {
    this.bundle = join(out.path, 'bundle');
  }

  /** Lends the bundle as it is now. Whatever uses the world or changes the folder takes a turn. */
  inTurn<T>(use: (files: BundleFiles) => Promise<T>): Promise<T> {
    const turn = this.#lastTurn.then(async () => use(await readParts(this.out, 'bundle', ALL_PARTS)));
    this.#lastTurn = turn.catch(() => {});
    return turn;
  }

  /** Lends a Workshop on a private copy of `files`. Whatever is wrong with them is thrown as an InputError. */
  async trying<T>(files: BundleFiles, use: (workshop: Workshop) => Promise<T>): Promise<T> {
    const { signal } = this.#closing;
    signal.throwIfAborted();
    const basis = this.worldBasis(files);
    if (this.#open?.basis !== basis) await this.closeWorld();
    await applyChanges(this.#staging, this.#staged, files);
    this.#staged = files;
    try {
      this.#open ??= { basis, workshop: await Workshop.open(this.#staging, { ...this.options, signal }) };
      return await use(this.#open.workshop);
    } catch (error) {
      const isTheirs =
        error instanceof InputError || (error instanceof Fault && error.failure.owner !== 'infrastructure');
      throw isTheirs ? new InputError(error.message.replaceAll(this.#staging, 'bundle')) : error;
    }
  }

  /** Everything that `find` holds against `files`. */
  problemsOf(files: BundleFiles, find: (workshop: Workshop) => Promise<{ problems: string[] }>): Promise<string[]> {
    return this.trying(files, find).then(
      ({ problems }) => problems.map((problem) => problem.replaceAll(this.#staging, 'bundle')),
      (error: unknown) => (error instanceof InputError ? [error.message] : Promise.reject(error)),
    );
  }

  /** A person may have written what it replaces, so that is put aside first, as this command found it. */
  async publish(before: BundleFiles, after: BundleFiles): Promise<void> {
    const isLost = (path: string): boolean =>
      !this.#published.has(path) && !after[path]?.equals(before[path] as Buffer);
    await applyChanges(join(this.out.path, '.assay/replaced', this.#startedAt), {}, only(before, isLost));
    for (const path of Object.keys(after)) if (after[path] !== before[path]) this.#published.add(path);
    await applyChanges(this.bundle, before, after);
  }

  /** Covers the repository and what the contract says of it, but not the questions left open. */
  contractBasis(files: BundleFiles): string {
    const { open_questions: _, ...facts } = parseFile(files, 'contract.json', Contract);
    return digestOf(JSON.stringify([this.repository.digest, facts]));
  }

  worldBasis(files: BundleFiles): string {
    const world = only(files, (path) => isOfWorld(path) && path !== 'contract.json');
    return digestOf(this.contractBasis(files) + digestOfFiles(world));
  }

  recall<Name extends keyof typeof CHECKPOINTS>(name: Name): Promise<Checkpoint<Name> | null> {
    return readCheckpoint(this.out.path, name);
  }

  note<Name extends keyof typeof CHECKPOINTS>(name: Name, checkpoint: Omit<Checkpoint<Name>, 'format'>): Promise<void> {
    return replaceFile(checkpointPath(this.out.path, name), jsonFile({ format: 1, ...checkpoint }));
  }

  /** A problem for each that holds a credential. */
  secretsIn(files: BundleFiles): string[] {
    const find = secretFinder(this.options.repository);
    return Object.entries(files).flatMap(([path, bytes]) => find(path, bytes));
  }

  close(): Promise<void> {
    this.#closing.abort();
    return this.closeWorld();
  }

  async closeWorld(): Promise<void> {
    const open = this.#open;
    this.#open = null;
    await open?.workshop.close();
  }
}
