import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { decodeText, replaceFile } from '../system/files.ts';
import { type Files, unlockFolders } from '../system/folder.ts';
import { cachePath } from '../system/paths.ts';
import type { Secrets } from '../system/secrets.ts';
import { Draft } from './draft.ts';
import { helpersFor, readHelpers } from './helpers.ts';
import { exportsOf, type Problem } from './problem.ts';
import type { GatewayRecord, Records } from './records.ts';
import type { Version } from './version.ts';
import { formatGain, formatLatency } from './wording.ts';
import { factsPath, Workspace } from './workspace.ts';

/** Where a campaign's kernels meet the file system: drafts while they are written, the workspace once promoted. */
export class Candidates {
  readonly #workspace: Workspace;
  /** Outside the workspace, so that a draft has neither its Git history nor its store above it. */
  readonly #drafts: string;

  constructor(
    folder: string,
    run: string,
    private readonly problem: Problem,
    private readonly records: Records,
  ) {
    this.#workspace = new Workspace(folder);
    this.#drafts = cachePath('drafts', run);
  }

  get kernelPath(): string {
    return this.#workspace.kernelPath;
  }

  async openDraft(trajectory: string, episode: string, kernel: string, secrets: Secrets): Promise<Draft> {
    return Draft.open(join(this.#drafts, trajectory), episode, await this.records.readKernel(kernel), secrets);
  }

  /** What a draft has beside the kernel, for the Agent to read. */
  async givenFiles(): Promise<Files> {
    const problem = Object.entries(this.problem.files).map(([name, text]) => [`problem/${name}`, text]);
    return { ...Object.fromEntries(problem), ...(await readHelpers()) };
  }

  async removeDrafts(): Promise<void> {
    await unlockFolders(this.#drafts);
    await rm(this.#drafts, { recursive: true, force: true });
  }

  requireUnedited(): Promise<void> {
    return this.#workspace.requireUnedited(async (id) => (await this.records.listFor(id)).length > 0);
  }

  /** Puts the best kernel back, if the user has removed it or checked out an earlier one. */
  async expose({ kernel }: Version): Promise<void> {
    await this.requireUnedited();
    await replaceFile(this.kernelPath, await this.records.readKernel(kernel));
  }

  async publish(version: Version): Promise<void> {
    await this.requireUnedited();
    const record = await this.records.require(version.record);
    const kernel = await this.records.readKernel(version.kernel);
    const helpers = helpersFor(decodeText(kernel), await readHelpers());
    const files = {
      ...helpers,
      ...exportsOf(this.problem, kernel, helpers),
      [factsPath(version.number)]: `${JSON.stringify(factsOf(version, record), null, 2)}\n`,
      'kernel.py': kernel,
    };
    await this.#workspace.publish({ version: version.number, message: messageOf(version), at: record.at, files });
  }
}

function factsOf({ number, origin, summary }: Version, { envelope, evidence, at }: GatewayRecord): object {
  const { operation: _operation, status: _status, ...measured } = envelope;
  const conditions = { device: evidence?.device, policy: evidence?.policy, measured_at: new Date(at).toISOString() };
  return { format: 1, version: number, origin, summary, ...measured, ...conditions };
}

function messageOf({ number, origin, summary, latencyUs, gain, kernel, record }: Version): string {
  const what = gain ? `${formatGain(gain)} faster` : `the ${origin}`;
  return `v${number}: ${what}, ${formatLatency(latencyUs)}\n\n${summary}\n\nKernel: ${kernel}\nEvidence: ${record}\n`;
}
