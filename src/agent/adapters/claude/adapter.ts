import { join } from 'node:path';
import { InputError } from '../../../system/errors.ts';
import { requireSystemTool } from '../../../system/setup/system-tools.ts';
import type { Adapter, Place } from '../../adapter.ts';
import { launch } from './launch.ts';
import { operatorsConfigFolder, readLogin } from './login.ts';
import { toolbox } from './tools.ts';
import { transcriptsOf } from './transcripts.ts';

export const claude: Adapter = {
  ...toolbox,
  async check({ isConfined }) {
    await requireSystemTool('claude');
    const { obstacle } = await readLogin(isConfined);
    if (isConfined && obstacle) throw new InputError(`Claude Code cannot run in the sandbox: ${obstacle}`);
  },
  payer: async ({ isConfined }) => (await readLogin(isConfined)).name,
  launch,
  transcripts: { root, list: (place, conversation) => transcriptsOf(root(place), conversation) },
};

function root({ home, isConfined }: Place): string {
  return join(isConfined ? join(home, '.claude') : operatorsConfigFolder(), 'projects');
}
