import { fileURLToPath } from 'node:url';
import { execa } from 'execa';

const script = fileURLToPath(new URL('time_tools.py', import.meta.url));

export default {
  start: ({ results }) => ({
    timeoutMs: 600_000,
    async run({ folder, environment }, _signal, hear) {
      hear({ type: 'started', conversation: null });
      const { failed, stderr } = await execa('python3', [script, results], {
        cwd: folder,
        env: environment,
        extendEnv: false,
        reject: false,
      });
      return { ending: failed ? 'refused' : 'finished', detail: stderr };
    },
  }),
};
