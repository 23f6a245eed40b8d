import { readFile } from 'node:fs/promises';
import { packagePath } from '../system/paths.ts';
import type { Campaign } from './campaign.ts';
import type { Version } from './version.ts';
import { formatLatency } from './wording.ts';

/** Why a Session is started: to begin an Episode, to go on after an interruption, or to supply a missing report. */
export type Purpose = 'begin' | 'continue' | 'repair';

export type Briefing = { purpose: Purpose; incumbent: Version; history: string[] };

/** Every prompt stands alone, because a conversation that is to be continued may be on a node that has gone. */
export async function promptFor({ purpose, incumbent, history }: Briefing, campaign: Campaign): Promise<string> {
  const task = await render('episode/prompt.md', {
    operator: campaign.operator,
    platform: campaign.platform,
    threads: campaign.threads,
    shapes: campaign.shapes.join(', '),
    margin: campaign.policy.minImprovementPct,
    version: incumbent.number,
    kernel: incumbent.kernel,
    latency: formatLatency(incumbent.latencyUs),
    framework: campaign.agent.framework ?? 'your choice',
    notes: campaign.agent.notes ?? 'none',
    history: history.map((line) => `- ${line}`).join('\n') || 'Nothing yet.',
  });
  return purpose === 'begin' ? task : `${await render(`episode/${purpose}.md`, {})}\n${task}`;
}

export function manualFor({ policy }: Campaign): Promise<string> {
  return render('episode/workspace.md', { atol: policy.atol ?? 'atol', rtol: policy.rtol ?? 'rtol' });
}

async function render(skill: string, values: Record<string, string | number>): Promise<string> {
  const template = await readFile(packagePath('skills', skill), 'utf8');
  return template.replace(/\{\{(\w+)\}\}/g, (_, name: string) => String(values[name]));
}
