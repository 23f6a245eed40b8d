// Turns a command line into an operation, and its answer or error into a reply.
import { type ParseArgsConfig, parseArgs } from 'node:util';
import { z } from 'zod';
import { Refusal } from '../kernel/refusal.ts';
import { InputError, messageOf } from '../system/errors.ts';
import { OPERATIONS, type Operation, type Scope } from './operations.ts';
import { failureReply, type Reply } from './protocol.ts';

export async function dispatch(argv: string[], scope: Scope): Promise<Reply> {
  const { values } = parseArgs({
    args: argv,
    strict: false,
    options: { kind: { type: 'string' }, help: { type: 'boolean', short: 'h' } },
  });
  const kind = String(values.kind);
  const operation = Object.hasOwn(OPERATIONS, kind) ? OPERATIONS[kind] : undefined;
  const usage = usageOf(operation ? [kind] : Object.keys(OPERATIONS));
  if (values.help) return { exit_code: 0, stdout: `${usage}\n`, stderr: '' };
  try {
    if (!operation) throw new InputError(`--kind must be one of ${Object.keys(OPERATIONS).join(', ')}`);
    const { body, exitCode = 0 } = await operation.perform(parseFlags(argv, operation), scope);
    return { exit_code: exitCode, stdout: `${JSON.stringify(body)}\n`, stderr: '' };
  } catch (error) {
    if (error instanceof Refusal) return failureReply(2, error);
    if (!(error instanceof InputError)) throw error;
    return failureReply(2, {
      code: 'invalid_request',
      message: error.message,
      nextAction: `Correct the request.\n${usage}`,
    });
  }
}

function parseFlags(argv: string[], { flags }: Operation): never {
  const options: ParseArgsConfig['options'] = { kind: { type: 'string' } };
  for (const [name, schema] of Object.entries(flags.shape))
    options[name] = { type: 'string', multiple: isList(schema) };
  let given: Record<string, unknown>;
  try {
    given = parseArgs({ args: argv, options }).values;
  } catch (error) {
    throw new InputError(messageOf(error));
  }
  const { kind: _kind, ...rest } = given;
  const parsed = flags.safeParse(rest, { error: ({ input }) => (input === undefined ? 'is required' : undefined) });
  if (parsed.success) return parsed.data as never;
  throw new InputError(parsed.error.issues.map(({ path, message }) => `--${String(path[0])}: ${message}`).join('; '));
}

function isList(schema: z.ZodType): boolean {
  return schema instanceof z.ZodOptional && schema.unwrap() instanceof z.ZodArray;
}

function usageOf(kinds: string[]): string {
  const describe = (kind: string): string => {
    const { about, flags } = OPERATIONS[kind] as Operation;
    const list = Object.entries(flags.shape).map(([name, schema]) => {
      return z.safeParse(schema, undefined).success ? `[--${name} VALUE]` : `--${name} VALUE`;
    });
    return `python3 tools/sandbox.py --kind ${kind} ${list.join(' ')}\n  ${about}`;
  };
  return kinds.map(describe).join('\n');
}
