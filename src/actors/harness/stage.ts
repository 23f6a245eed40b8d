import { defineActor } from '../../bus/definition.ts';
import { StageEvent, type StageRequest, stage, viewOf } from '../../machines/harness/stage.ts';
import type { SessionInput } from '../../machines/session.ts';
import { sessionOf } from '../addresses.ts';

export type StageSessionRequest = StageRequest & { stage: string };

export const stageActor = defineActor({
  kind: 'stage',
  version: 1,
  machine: stage,
  events: StageEvent,
  effects: {
    startSession: ({ request, budgetMs }, self) => {
      const named: StageSessionRequest = { ...request, stage: self.id };
      const input: SessionInput = { parent: self, number: request.session, budgetMs, request: named };
      return [{ do: 'spawn', to: sessionOf(self, request.session), input }];
    },
    revokeSession: ({ session }, self) => [{ do: 'send', to: sessionOf(self, session), event: { type: 'revoke' } }],
    reportTrouble: ({ parent, trouble }, { id }) => [
      { do: 'send', to: parent, event: { type: 'stage.troubled', stage: id, trouble } },
    ],
    reportEnd: ({ parent, ...end }, { id }) => [
      { do: 'send', to: parent, event: { type: 'stage.ended', stage: id, ...end } },
    ],
  },
  view: viewOf,
});
