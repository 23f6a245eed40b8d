// The work of a stage's Session: a working folder, a capability for its tools, and an Agent that has both.
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Agent, Invocation } from '../../agent/agent.ts';
import type { Bus } from '../../bus/bus.ts';
import type { WorkHandler } from '../../bus/worker.ts';
import { isOfWorld, only } from '../../harness/authoring/bundle-files.ts';
import { promptFor } from '../../harness/authoring/prompt.ts';
import type { Studio } from '../../harness/authoring/studio.ts';
import { registrySettings } from '../../harness/world/registries.ts';
import { runtimeEnvironment, runtimePaths } from '../../harness/world/runtimes.ts';
import type { Launch } from '../../machines/session.ts';
import { Folder, unlockFolders } from '../../system/folder.ts';
import { MCP_LAUNCHER, shellLauncherSource } from '../../tools/launcher.ts';
import { shortened } from '../../tools/stages/label.ts';
import type { StageDesk } from '../../tools/stages/tool.ts';
import { stageToolbox } from '../../tools/stages/toolbox.ts';
import type { ToolRuntime } from '../../tools/tool-runtime.ts';
import { stageOf } from '../addresses.ts';
import { SessionRun } from '../session-run.ts';
import type { StageSessionRequest } from './stage.ts';

export type StageServices = {
  bus: Bus;
  studio: Studio;
  agent: Agent;
  tools: ToolRuntime;
  /** Holds each stage's working folder. */
  workFolder: string;
  /** How long a question waits for the operator. */
  patienceMs: number;
};

type Means = Pick<Invocation, 'grant' | 'reserved' | 'environment' | 'readable'>;

/** These read through Assay's tools, so that even without a sandbox they can see nothing else. */
const READER: Means = { grant: { abilities: [], isWatched: false }, reserved: {}, environment: {} };

async function builderMeans({ repository }: Studio): Promise<Means> {
  const { environment, readOnly } = registrySettings();
  return {
    grant: { abilities: ['read', 'write', 'shell', 'planning'], isWatched: false },
    reserved: { 'tools/assay.sh': shellLauncherSource() },
    environment: { ...environment, ...(await runtimeEnvironment()), ASSAY_REPOSITORY: repository.folder },
    readable: [repository.folder, ...readOnly, ...runtimePaths()],
  };
}

export function stageSessionWork(services: StageServices, slots: number): WorkHandler<Launch<StageSessionRequest>> {
  const { bus, studio, agent, tools, workFolder } = services;
  return {
    slots,
    async run(launch, work) {
      const { request } = launch;
      const { brief, conversation, session } = request;
      const run = new SessionRun(bus, work, launch);
      const { over, secrets, activity } = run;
      const place = join(workFolder, request.stage);
      await unlockFolders(place);
      const folder = await (brief.role === 'build' ? draftFolder(services) : Folder.at(join(place, 'folder')));

      const desk = { ...lineToStage(services, work.owner.run, request, run), studio, brief, folder, secrets };
      const whileWaiting = <T>(wait: () => Promise<T>): Promise<T> => activity.whileWaiting(wait);
      const capability = tools.grant(stageToolbox(desk, over), { over, secrets, whileWaiting });
      const means = brief.role === 'build' ? await builderMeans(studio) : READER;
      const invocation = {
        ...means,
        prompt: () => promptFor(studio, request),
        folder: folder.path,
        state: join(place, 'state'),
        conversation,
        mcp: MCP_LAUNCHER,
        launchers: {},
        environment: { ...means.environment, ...capability },
      };
      return run.invoke(agent, invocation, { id: `stage.${request.stage}`, session });
    },
  };
}

/** One for each state of the bundle, so that a builder goes on from the draft of one that did not finish. */
function draftFolder({ studio, workFolder }: StageServices): Promise<Folder> {
  return studio.inTurn(async (files) => {
    const place = join(workFolder, `draft-${studio.worldBasis(files).slice(0, 12)}`);
    await unlockFolders(place);
    const [folder, mark] = [await Folder.at(join(place, 'folder')), join(place, 'begun')];
    if (!existsSync(mark)) {
      await (await folder.inner('bundle')).impose(only(files, isOfWorld));
      await writeFile(mark, '');
    }
    return folder;
  });
}

/** Everything goes through the stage, which takes it only from its current Session. */
function lineToStage(
  { bus, patienceMs }: StageServices,
  run: string,
  { stage: id, session, ...request }: StageSessionRequest,
  { over, secrets }: SessionRun,
): Pick<StageDesk, 'accepted' | 'note' | 'accept' | 'ask'> {
  const stage = stageOf(run, id);
  const tell = async (type: string, fields: object): Promise<void> => {
    over.throwIfAborted();
    await bus.post.ask(stage, { type, session, ...fields });
  };
  const accepted = new Set(request.accepted);
  return {
    accepted,
    note: (label) => tell('tool.used', { label: shortened(secrets.redact(label)) }),
    async accept(name) {
      await tell('submission.accepted', { name });
      accepted.add(name);
    },
    async ask(question) {
      await tell('question.asked', { question, patienceMs });
      const { data } = await bus.until(stage, ({ state }) => state !== 'asking', over);
      over.throwIfAborted();
      return typeof data.answer === 'string' ? secrets.redact(data.answer) : null;
    },
  };
}
