// What a stage's tool is, and what it may use.
import { z } from 'zod';
import type { Brief } from '../../harness/authoring/brief.ts';
import type { Studio } from '../../harness/authoring/studio.ts';
import type { Folder } from '../../system/folder.ts';
import type { Secrets } from '../../system/secrets.ts';
import { type Answer, refuse } from '../protocol.ts';

/** All that one Session's capability opens. */
export type StageDesk = {
  studio: Studio;
  brief: Brief;
  /** Its working folder. */
  folder: Folder;
  secrets: Secrets;
  /** The names of the stage's submissions so far, those of earlier Sessions included. */
  accepted: Set<string>;
  /** Shows in the run's progress. */
  note(label: string): Promise<void>;
  accept(name: string): Promise<void>;
  /** Null if nobody answers. */
  ask(question: string): Promise<string | null>;
};

export type StageTool = { about: string; input: z.ZodObject; perform(input: never, desk: StageDesk): Promise<Answer> };

export function stageTool<Shape extends z.ZodRawShape>(
  about: string,
  shape: Shape,
  perform: (input: z.infer<z.ZodObject<Shape>>, desk: StageDesk) => Promise<Answer>,
): StageTool {
  return { about, input: z.strictObject(shape), perform };
}

export function reject(problems: string[]): Answer {
  return refuse(2, {
    code: 'rejected',
    message: 'nothing was kept; "issues" lists every problem',
    nextAction: 'Put all of them right, and call it again.',
    issues: problems.map((message) => ({ message })),
  });
}
