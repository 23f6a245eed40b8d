import { execFileSync } from 'node:child_process';
import pino from 'pino';
import { findBubblewrap } from '../../src/system/setup/bubblewrap.ts';
import { supplyNatsServer } from '../../src/system/setup/nats-server.ts';
import { supplyPython } from '../../src/system/setup/python.ts';

export const silent = pino({ enabled: false });
export const python = (await supplyPython(undefined, console.error)).path;
export const bubblewrap = await findBubblewrap();
export const natsServer = (await supplyNatsServer(console.error)).path;

const PROBE = "import importlib.util as u; print(all(map(u.find_spec, ['triton', 'nvidia'])))";
export const hasGpuToolchain = execFileSync(python, ['-c', PROBE], { encoding: 'utf8' }).trim() === 'True';
