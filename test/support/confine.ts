// Checks a sandbox and runs a shell script in it, as whoever started this program.
import { spawnSync } from 'node:child_process';
import { Sandbox } from '../../src/agent/sandbox/sandbox.ts';

const { options, python, enclosure, script } = JSON.parse(process.argv[2]);
const sandbox = new Sandbox(options, python);
await sandbox.check();
const { command, environment, close } = await sandbox.confine(['sh', '-c', script], {}, enclosure);
process.exitCode = spawnSync(command[0], command.slice(1), { env: environment, stdio: 'inherit' }).status;
await close();
