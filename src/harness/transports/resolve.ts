// transport.json, and which transport a bundle gets.
import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../../system/errors.ts';
import { readJsonFile, validate } from '../../system/files.ts';
import { type Contract, Fields, Text } from '../bundle/contract.ts';
import { converse } from './conversation.ts';
import { Requirement } from './outcome.ts';
import { TRANSPORTS } from './registry.ts';
import { callThrough } from './runner.ts';
import { loadRunner, type Runner } from './runner-process.ts';
import type { Transport } from './transport.ts';

/** The conversation loop gives these by itself. */
const BUILT_IN_EVIDENCE: Requirement[] = ['turns', 'transcript', 'timing'];

export const Declaration = z.strictObject({
  format: z.literal(1).optional(),
  transport: Text.optional(),
  runner: Text.optional(),
  requires: z.array(Requirement).optional(),
  options: Fields.default({}),
});
type Declaration = z.infer<typeof Declaration>;

type Settings = { isConfined: boolean; warn(line: string): void };

/** Before any world is opened. Throws InputError, beginning "transport_unresolved". */
export async function resolveTransport(folder: string, contract: Contract, settings: Settings): Promise<Transport> {
  const path = join(folder, 'transport.json');
  try {
    // A link to nothing is there, and cannot be read.
    const isThere = lstatSync(path, { throwIfNoEntry: false });
    const declared = isThere ? await readJsonFile(path, 'The transport file', Declaration) : Declaration.parse({});
    if (declared.runner === undefined) return builtIn(declared, contract, path);
    return written(await loadRunner(folder, declared.runner, settings.isConfined), declared, contract, settings);
  } catch (error) {
    throw error instanceof InputError ? new InputError(`transport_unresolved: ${error.message}`) : error;
  }
}

function builtIn(declared: Declaration, contract: Contract, path: string): Transport {
  const kind = TRANSPORTS.find((one) => (declared.transport ? one.key === declared.transport : one.claims(contract)));
  if (!kind) {
    const { kind, protocol } = contract.interface;
    const problem = declared.transport
      ? `${path} names "${declared.transport}", which is not built in`
      : `No transport claims a ${contract.modality} agent with interface ${kind} and protocol ${protocol}`;
    const list = TRANSPORTS.map(({ key, summary }) => `${key} (${summary})`).join(', ');
    throw new InputError(`${problem}. In transport.json, declare a "runner", or as "transport" one of: ${list}`);
  }
  const requires = declared.requires ?? BUILT_IN_EVIDENCE;
  const lacking = requires.find((name) => !BUILT_IN_EVIDENCE.includes(name));
  if (lacking) throw new InputError(`${path} requires ${lacking}, which the ${kind.key} transport never gives`);
  const options = validate(declared.options, `${path}: options of ${kind.key}`, kind.options(contract));
  const call: Transport['call'] = (request) => converse(kind.connect(options, request), request);
  return { key: kind.key, requires, isServer: kind.isServer, call };
}

function written(runner: Runner, declared: Declaration, contract: Contract, { warn }: Settings): Transport {
  const key = declared.transport ?? 'declared';
  const named = TRANSPORTS.find((kind) => kind.key === key);
  if (!named && !declared.requires) {
    warn(`The transport "${key}" has no "requires" in transport.json, so nothing that its runner returns is checked`);
  }
  const requires = declared.requires ?? (named ? BUILT_IN_EVIDENCE : []);
  const isServer = named?.isServer ?? contract.interface.kind !== 'stdio';
  return { key, requires, isServer, call: callThrough(runner, declared.options, requires) };
}
