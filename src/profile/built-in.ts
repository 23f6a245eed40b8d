import { isAbsolute, join } from 'node:path';
import { z } from 'zod';
import { Workflow } from '../actors/workflow.ts';
import type { Adapter } from '../agent/adapter.ts';
import { ADAPTERS } from '../agent/adapters/index.ts';
import { Agent } from '../agent/agent.ts';
import { Sandbox } from '../agent/sandbox/sandbox.ts';
import { LocalDevice } from '../device/local-device.ts';
import { Acceptance } from '../kernel/acceptance.ts';
import { Candidates } from '../kernel/candidates.ts';
import { identityOf, refereeVersion } from '../kernel/identity.ts';
import { Journal } from '../kernel/journal.ts';
import { Records } from '../kernel/records.ts';
import { Referee } from '../kernel/referee/referee.ts';
import { cachePath } from '../system/paths.ts';
import { KernelTools } from '../tools/kernel-tools.ts';
import { Measurer } from '../tools/measurer.ts';
import { ToolRuntime } from '../tools/tool-runtime.ts';
import { defineProvider, type Provider } from './provider.ts';

const NoOptions = z.strictObject({});
const Seconds = z.number().positive().max(1e9);

/** A switch of which this version has one position. Asking for the other is refused, never ignored. */
function only<Value extends string | number | boolean>(value: Value): z.ZodOptional<z.ZodLiteral<Value>> {
  return z.literal(value, `this version supports only ${JSON.stringify(value)}`).optional();
}

export const BUILT_IN: Record<string, Provider> = {
  'assay.local-device': defineProvider({
    provides: 'executor',
    needs: [],
    options: NoOptions,
    start: (_, _services, { python, campaign, folder }) =>
      new LocalDevice({ python, kind: campaign.device, threads: campaign.threads, hidden: [folder] }),
  }),

  'assay.referee': defineProvider({
    provides: 'light_evaluation',
    needs: ['executor'],
    options: NoOptions,
    start: (_, { executor }) => new Referee(executor),
  }),

  'assay.records': defineProvider({
    provides: 'light_experiments',
    needs: [],
    options: NoOptions,
    start: async (_, _services, { bus, campaign }) => new Records((await bus()).store, campaign.run),
  }),

  'assay.acceptance': defineProvider({
    provides: 'light_acceptance',
    needs: ['light_experiments'],
    options: NoOptions,
    start: (_, { light_experiments }) => new Acceptance(light_experiments),
  }),

  'assay.journal': defineProvider({
    provides: 'light_journal',
    needs: ['light_experiments', 'light_acceptance'],
    options: z.strictObject({ research_records: only(false) }),
    start: (_, { light_experiments, light_acceptance }) => new Journal(light_experiments, light_acceptance),
  }),

  'assay.tool-runtime': defineProvider({
    provides: 'tool_runtime',
    needs: ['light_experiments', 'light_journal', 'light_evaluation'],
    options: z.strictObject({
      wiki: only(false),
      measurement_repetitions: z.literal([1, 3], 'must be 1 or 3').default(1),
    }),
    async start({ measurement_repetitions: repetitions }, services, { bus, campaign, problem, folder }) {
      const { light_experiments: records, light_journal: journal, light_evaluation } = services;
      const facts = () => light_evaluation.facts();
      const referee = await refereeVersion();
      const measurer = new Measurer(records, async (task) =>
        identityOf(task, { ...campaign, device: await facts(), referee }),
      );
      const privateRoots = [folder, cachePath(), ...Object.values(problem.attachments).map(({ path }) => path)];
      const runtime = await ToolRuntime.start((await bus()).link.log);
      return new KernelTools(runtime, { problem, records, journal, measurer, facts, repetitions }, privateRoots);
    },
  }),

  'assay.candidate': defineProvider({
    provides: 'candidate',
    needs: ['light_experiments'],
    options: z.strictObject({ inherit_state: only(false) }),
    start: (_, { light_experiments }, { folder, campaign, problem }) =>
      new Candidates(folder, campaign.run, problem, light_experiments),
  }),

  'assay.agent': defineProvider({
    provides: 'agent',
    needs: [],
    options: z.strictObject({
      sandbox: z.enum(['none', 'bwrap']).default('none'),
      bwrap_executable: z.string().min(1).default('bwrap'),
      read_only_paths: z.array(z.string().refine(isAbsolute, 'must be an absolute path')).default([]),
      proc_mode: z.enum(['private', 'projected']).default('private'),
      capture: z.boolean().default(false),
      timeout_seconds: Seconds.default(28_800),
    }),
    start({ sandbox, capture, timeout_seconds, ...confinement }, _services, { campaign, folder, problemPath, python }) {
      const { cli: name, model, effort, skills } = campaign.agent;
      return new Agent({
        name,
        adapter: ADAPTERS[name] as Adapter,
        model,
        effort,
        skills,
        timeoutMs: timeout_seconds * 1_000,
        sandbox: sandbox === 'bwrap' ? new Sandbox(confinement, python) : null,
        hidden: [folder, problemPath],
        captureFolder: capture ? join(folder, '.assay/sessions') : null,
      });
    },
  }),

  'assay.workflow': defineProvider({
    provides: 'workflow',
    needs: ['agent', 'candidate', 'tool_runtime', 'light_evaluation', 'light_experiments'],
    options: z.strictObject({
      episode_timeout_seconds: Seconds.default(14_400),
      output_limit_recovery_retries: z.int().min(0).max(10).default(2),
      numerical_validation: only(false),
      goal_episodes: only(false),
      generate_memory: only(false),
    }),
    start: async (
      { episode_timeout_seconds, output_limit_recovery_retries: recoveries },
      services,
      { bus, campaign, problem, python },
    ) =>
      new Workflow({
        bus: await bus(),
        campaign,
        problem,
        python,
        agent: services.agent,
        candidates: services.candidate,
        tools: services.tool_runtime,
        referee: services.light_evaluation,
        records: services.light_experiments,
        recoveries,
        episodeTimeoutMs: episode_timeout_seconds * 1_000,
      }),
  }),
};
