import { posix } from 'node:path';

/** Stands in a word for whatever the shell would expand there. Python and the shell both take it for a letter. */
export const UNKNOWN = '…';

const MAX_PATH_LENGTH = 4096;

/** What a command reads or prints, where that can be told. */
export type Source = { text: string } | { path: string };

export type Command = {
  program: string;
  args: string[];
  cwd: string | null;
  input: Source | null;
};

export function nameOf({ program }: Command): string {
  return posix.basename(program);
}

/** The absolute path that a word names, or null if that cannot be told. */
export function locate(word: string, cwd: string | null): string | null {
  const base = word.startsWith('/') ? '/' : cwd;
  if (!base?.startsWith('/') || word.includes(UNKNOWN) || base.length + word.length > MAX_PATH_LENGTH) return null;
  return posix.resolve(base, word);
}

/**
 * Splits the leading options from the rest, as getopt does.
 * Those in `valued` take a value, and no option follows one in `final`.
 */
export function splitOptions(args: string[], valued = '', final = '') {
  const takesValue = new Set(valued.split(' '));
  const options = new Map<string, string>();
  const isOver = () => final.split(' ').some((name) => options.has(name));
  let next = 0;
  while (/^-./.test(args[next] ?? '') && !isOver()) {
    const word = args[next++] ?? '';
    if (word === '--') break;
    if (word.startsWith('--')) {
      const [name = '', ...value] = word.split('=');
      options.set(name, takesValue.has(word) ? (args[next++] ?? '') : value.join('='));
      continue;
    }
    for (let at = 1; at < word.length; at++) {
      const name = `-${word[at]}`;
      options.set(name, takesValue.has(name) ? word.slice(at + 1) || (args[next++] ?? '') : '');
      if (takesValue.has(name)) break;
    }
  }
  return { options, rest: args.slice(next) };
}

export function operandsOf(args: string[]): string[] {
  return args.filter((word) => !word.startsWith('-'));
}
