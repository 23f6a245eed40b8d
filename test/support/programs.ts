import pino from 'pino';
import { supplyNatsServer } from '../../src/system/setup/nats-server.ts';
import { supplyPython } from '../../src/system/setup/python.ts';

export const silent = pino({ enabled: false });
export const python = (await supplyPython(undefined, console.error)).path;
export const natsServer = (await supplyNatsServer(console.error)).path;
