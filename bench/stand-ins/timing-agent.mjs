// The real Agent runner, with the timing script as its program.
import { fileURLToPath } from 'node:url';
import { modelFree } from '../../src/agent/adapters/tuner/adapter.ts';
import { Agent } from '../../src/agent/agent.ts';

const script = fileURLToPath(new URL('time_tools.py', import.meta.url));

export default {
  start: ({ results }) =>
    new Agent({ adapter: modelFree(['python3', script, results]), skills: [], timeoutMs: 600_000, sandbox: null }),
};
