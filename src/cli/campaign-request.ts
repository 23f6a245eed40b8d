// Reads and checks all that `assay optimize` was given, before anything is started or created.
import { join } from 'node:path';
import { ADAPTERS } from '../agent/agent.ts';
import type { Campaign } from '../kernel/campaign.ts';
import { kernelIdOf } from '../kernel/ids.ts';
import { loadProblem, type Problem } from '../kernel/problem.ts';
import { findTunables } from '../kernel/tunables.ts';
import type { Limits } from '../machines/standings.ts';
import { select } from '../profile/selection.ts';
import { digestOf, randomHex } from '../system/digest.ts';
import { InputError } from '../system/errors.ts';
import { decodeText, readInputFile } from '../system/files.ts';
import { requireLinux, requireSystemTool } from '../system/setup/system-tools.ts';
import { CampaignFolder } from './campaign-folder.ts';
import { policyOf, type RefereeFlags } from './flags.ts';

const MAX_NOTES_LENGTH = 16_000;

export type OptimizeFlags = RefereeFlags & {
  agentCli: keyof typeof ADAPTERS;
  initialKernel?: string;
  workspace: string;
  maxIters: number;
  maxStall: number;
  tokenBudget: number;
  handoffResumes: number;
  model?: string;
  framework?: string;
  notes?: string;
  platform?: string;
  profile?: string;
  patch?: string[];
};

export type CampaignRequest = {
  campaign: Campaign;
  limits: Limits;
  problem: Problem;
  startingKernel: Uint8Array | null;
  folder: CampaignFolder;
};

export async function readRequest(flags: OptimizeFlags): Promise<CampaignRequest> {
  requireLinux();
  const { agentCli, model = null, framework = null, notes = null, platform = flags.device, handoffResumes } = flags;
  if (notes && notes.length > MAX_NOTES_LENGTH)
    throw new InputError(`--notes is longer than ${MAX_NOTES_LENGTH} characters`);
  const problem = await loadProblem(flags.opDir, flags.shapeId);
  const selection = await select(flags.profile ?? 'light', flags.patch ?? []);
  const startingKernel =
    flags.initialKernel === undefined ? null : await readInputFile(flags.initialKernel, 'the initial kernel');
  if (startingKernel && agentCli === 'tuner') findTunables(decodeText(startingKernel));
  await requireSystemTool('git');
  await ADAPTERS[agentCli].locate();

  const folder = new CampaignFolder(
    join(flags.workspace, ['kernel_opt', problem.name, framework, platform].filter(Boolean).join('_')),
  );
  await folder.requireFreeOrOurs();
  const digests = Object.entries(problem.files).map(([name, text]) => [name, digestOf(text)]);
  const campaign: Campaign = {
    format: 1,
    run: `${problem.name.replace(/\W/g, '_').slice(0, 60)}-${randomHex(8)}`,
    operator: problem.name,
    files: Object.fromEntries(digests),
    shapes: problem.shapes,
    startingKernel: startingKernel && kernelIdOf(startingKernel),
    platform,
    device: flags.device,
    threads: flags.threads,
    policy: policyOf(flags),
    agent: { cli: agentCli, model, framework, notes, handoffResumes },
    selection,
  };
  const limits = { maxEpisodes: flags.maxIters, maxStall: flags.maxStall, tokenBudget: flags.tokenBudget };
  return { campaign, limits, problem, startingKernel, folder };
}
