import { allowedEnvironment } from '../../system/environment.ts';
import { packagePath } from '../../system/paths.ts';
import type { Adapter, AgentEvent } from '../adapter.ts';

export const tuner: Adapter = {
  locate: async () => process.execPath,
  arguments: () => [packagePath('dist/tuner.js')],
  environment: () => allowedEnvironment(),
  // It prints our own events.
  reader: () => (line) => [line as AgentEvent],
};
