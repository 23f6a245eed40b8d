// Reads and describes an operation's flags, all from its schema.
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { type Operation, wrongFlags } from './operation.ts';

/** Flags that an Agent may know from elsewhere. */
const NOT_HONOURED: Record<string, string> = {
  '--': 'only dev takes a command',
  env: "only dev takes it: a kernel's environment is the same in every measurement",
  sync: 'only dev leaves files',
  'comparison-run-timeout': "the limit is the campaign's --verify-run-timeout",
  'profile-source': 'counters are not matched to source lines; disassemble shows the code',
  requirement: 'nothing can be installed; env lists what is there',
  'deps-mode': 'nothing can be installed; env lists what is there',
};

type Schema = z.core.JSONSchema.JSONSchema;

export type Option = {
  type: string;
  required?: true;
  repeatable?: true;
  choices?: unknown[] | undefined;
  minimum?: number | undefined;
  maximum?: number | undefined;
  default?: unknown;
};

const described = new WeakMap<Operation, Map<string, Option>>();

function optionsByName(operation: Operation): Map<string, Option> {
  if (!described.has(operation)) {
    const { properties = {}, required = [] } = z.toJSONSchema(operation.flags, { io: 'input' });
    const describe = ([name, schema]: [string, unknown]) =>
      [name, optionOf(schema as Schema, required.includes(name))] as const;
    described.set(operation, new Map(Object.entries(properties).map(describe)));
  }
  return described.get(operation) as Map<string, Option>;
}

function optionOf(schema: Schema, isRequired: boolean): Option {
  const { type, enum: choices, minimum, maximum } = (schema.items ?? schema.anyOf?.[0] ?? schema) as Schema;
  return {
    type: String([type].flat()[0]),
    ...(isRequired && { required: true }),
    ...(schema.type === 'array' ? { repeatable: true } : { default: schema.default ?? undefined }),
    choices,
    minimum,
    maximum: maximum === Number.MAX_SAFE_INTEGER ? undefined : maximum,
  };
}

const spelt = (name: string): string => (name === '--' ? name : `--${name}`);

export function optionsOf(operation: Operation): Record<string, Option> {
  return Object.fromEntries([...optionsByName(operation)].map(([name, option]) => [spelt(name), option]));
}

export function synopsisOf(operation: Operation): string {
  const flags = Object.entries(optionsOf(operation)).filter(([flag]) => flag !== '--');
  const words = flags.map(([flag, { type, choices, required, repeatable }]) => {
    const written = type === 'boolean' ? flag : `${flag} ${choices?.join('|') ?? (type === 'string' ? 'TEXT' : 'N')}`;
    return `${required ? written : `[${written}]`}${repeatable ? '...' : ''}`;
  });
  return [...words, ...(optionsByName(operation).has('--') ? ['-- COMMAND...'] : [])].join(' ');
}

/** Throws a Refusal with an issue for each flag that is wrong. Nothing that was given is ignored. */
export function parseFlags(argv: string[], operation: Operation): never {
  const options = new Map<string, Option>([['kind', { type: 'string' }], ...optionsByName(operation)]);
  const given: Record<string, unknown> = {};
  const issues: Parameters<typeof wrongFlags>[0] = [];
  for (const [flag, texts] of wordsByFlag(argv, options)) {
    const option = options.get(flag);
    const message = option ? objectionTo(texts, option) : (NOT_HONOURED[flag] ?? 'is not a flag of this operation');
    if (message) issues.push({ flag, code: option ? 'invalid_value' : 'unknown_option', message });
    else if (option && flag !== 'kind') {
      const values = texts.map((text) => typed(text, option));
      given[flag] = option.repeatable ? values : values[0];
    }
  }
  if (issues.length) throw wrongFlags(issues);

  const parsed = operation.flags.safeParse(given, {
    error: ({ input }) => (input === undefined ? 'is required' : undefined),
  });
  if (parsed.success) return parsed.data as never;
  throw wrongFlags(parsed.error.issues.map(({ path, code, message }) => ({ flag: String(path[0]), code, message })));
}

/** A word that no flag takes is counted with the flag before it. */
function wordsByFlag(argv: string[], options: Map<string, Option>): Map<string, (string | undefined)[]> {
  const types = [...options].map(([name, { type }]) => [name, { type: type === 'boolean' ? type : 'string' }]);
  const { tokens } = parseArgs({ args: argv, options: Object.fromEntries(types), strict: false, tokens: true });
  const words = new Map<string, (string | undefined)[]>();
  let flag = 'kind';
  for (const token of tokens) {
    if (token.kind !== 'positional') flag = token.kind === 'option' ? token.name : '--';
    if (!words.has(flag)) words.set(flag, []);
    if (token.kind === 'option-terminator') continue;
    const isMissing = token.kind === 'option' && !token.inlineValue && token.value?.startsWith('--');
    words.get(flag)?.push(isMissing ? undefined : token.value);
  }
  return words;
}

function objectionTo(texts: (string | undefined)[], { type, repeatable }: Option): string | null {
  if (type === 'boolean') return texts.some((text) => text !== undefined) ? 'takes no value' : null;
  if (texts.includes(undefined)) return 'needs a value';
  return texts.length > 1 && !repeatable ? `takes one value, and was given ${texts.length}` : null;
}

function typed(text: string | undefined, { type }: Option): unknown {
  if (type === 'boolean') return true;
  return type !== 'string' && text?.trim() && !Number.isNaN(Number(text)) ? Number(text) : text;
}
