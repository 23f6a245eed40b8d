// Follows shell text as it would run, as far as that can be told without running it.
import { forEachChild, parse, type Redirection, type Command as Simple, type SyntaxNode, type WordPart } from 'unbash';
import { type Command, locate, nameOf, operandsOf, type Source, UNKNOWN } from './command.ts';

export type Observer = {
  /** Returns the working folder afterwards, which `eval` and `source` can change. */
  run(command: Command): string | null;
  /** The file is about to be overwritten. */
  write(word: string, cwd: string | null, contents: Source | null): void;
};

const MAX_NESTING = 200;
const OWN_SHELL = new Set(['Subshell', 'CommandExpansion', 'ProcessSubstitution', 'Coproc']);
const BRANCHES = new Set(['If', 'Case', 'For', 'While', 'Select', 'ArithmeticFor']);

/** Returns the working folder at the end. */
export function followShell(text: string, start: string | null, observer: Observer): string | null {
  const functions = new Map<string, SyntaxNode>();
  let cwd = start;

  function visit(node: SyntaxNode, depth: number): void {
    if (depth > MAX_NESTING || (node.type === 'Script' && node.errors?.length)) return;
    const before = cwd;
    if (node.type === 'Function') functions.set(node.name.value, node.body);
    else if (node.type === 'Command') visitSimple(node, null, depth);
    else if (node.type === 'Pipeline' && node.commands.length > 1) visitPipeline(node.commands, depth);
    else forEachChild(node, (child) => visit(child, depth + 1));

    if (OWN_SHELL.has(node.type) || (node.type === 'Statement' && node.background)) cwd = before;
    else if (BRANCHES.has(node.type) && cwd !== before) cwd = null;
  }

  function visitPipeline(stages: readonly SyntaxNode[], depth: number): void {
    const before = cwd;
    let piped: Source | null = null;
    for (const stage of stages) {
      if (stage.type !== 'Command') visit(stage, depth + 1);
      piped = stage.type === 'Command' ? visitSimple(stage, piped, depth + 1) : null;
      cwd = before;
    }
  }

  /** Returns what it prints. */
  function visitSimple(node: Simple, piped: Source | null, depth: number): Source | null {
    forEachChild(node, (child) => visit(child, depth + 1));
    const args = node.args.map((arg) => (arg.type === 'Word' ? expand(arg) : arg.text));
    const input = node.redirects.reduce(inputAfter, piped);
    const command = { program: node.name ? expand(node.name) : ':', args, cwd, input };
    const output = outputOf(command);

    for (const redirect of node.redirects) {
      if (redirect.type !== 'Redirect' || !redirect.target || !['>', '>|', '&>'].includes(redirect.operator)) continue;
      observer.write(expand(redirect.target), cwd, redirect.descriptor ? null : output);
    }
    for (const [file, contents] of writesOf(command)) observer.write(file, cwd, contents);

    const body = functions.get(command.program);
    if (body) {
      // Only its first call is followed, which keeps the time linear.
      functions.set(command.program, parse(''));
      visit(body, depth + 1);
    } else if (['cd', 'pushd', 'popd'].includes(command.program)) {
      cwd = locate(operandsOf(args)[0] ?? UNKNOWN, cwd);
    } else {
      cwd = observer.run(command);
    }
    return output;
  }

  try {
    visit(parse(text), 0);
    return cwd;
  } catch (error) {
    // The parser bounds most kinds of nesting, and overflows the stack on the others.
    if (error instanceof RangeError) return null;
    throw error;
  }
}

function expand({ text, value, parts }: { text: string; value: string; parts?: readonly WordPart[] }): string {
  const expanded = parts ? parts.map(expandPart).join('') : value;
  return text.startsWith('~') ? UNKNOWN + expanded.slice(1) : expanded;
}

function expandPart(part: WordPart): string {
  if (part.type === 'DoubleQuoted' || part.type === 'LocaleString') return part.parts.map(expandPart).join('');
  return part.type === 'Literal' || part.type === 'SingleQuoted' || part.type === 'AnsiCQuoted' ? part.value : UNKNOWN;
}

function inputAfter(input: Source | null, redirect: Redirection): Source | null {
  if (redirect.descriptor) return input;
  if (redirect.type === 'HereDoc') {
    const text = redirect.body.parts?.map(expandPart).join('') ?? redirect.body.text;
    return { text: redirect.operator === '<<-' ? text.replace(/^\t+/gm, '') : text };
  }
  if (!redirect.target) return input;
  if (redirect.type === 'HereString') return { text: expand(redirect.target) };
  return redirect.operator === '<' ? { path: expand(redirect.target) } : input;
}

function outputOf(command: Command): Source | null {
  const { args, input } = command;
  const [first, ...others] = args;
  switch (nameOf(command)) {
    case 'echo':
      return { text: args.join(' ') };
    case 'printf':
      return first && !others.length ? { text: first.replaceAll('\\n', '\n') } : null;
    case 'cat':
      return first === undefined ? input : others.length ? null : { path: first };
    case 'tee':
      return input;
    default:
      return null;
  }
}

/** The files that it overwrites, and with what. */
function writesOf(command: Command): [string, Source | null][] {
  const { args, input } = command;
  const operands = operandsOf(args);
  const [first = '', last = ''] = [operands[0], operands.at(-1)];
  switch (nameOf(command)) {
    case 'cp':
    case 'mv':
      return operands.length === 2 ? [[last, { path: first }]] : [];
    case 'tee':
      return args.includes('-a') ? [] : operands.map((file) => [file, input]);
    case 'sed':
      return args.some((word) => word.startsWith('-i')) ? [[last, null]] : [];
    default:
      return [];
  }
}
