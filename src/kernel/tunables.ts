// A kernel declares a parameter with a comment on a top-level assignment:   UNROLL = 2  # tune: 1, 2, 4
import { InputError } from '../system/errors.ts';

const LITERAL = String.raw`"[^"\\\r\n]*"|'[^'\\\r\n]*'|-?\d[\w.]*(?:(?<=[eE])[-+]\d+)?|True|False|None`;
const DECLARATION = new RegExp(
  String.raw`^(\uFEFF?(\w+)[ \t]*(?::[\w ]+)?=[ \t]*)(${LITERAL})([ \t]*#[ \t]*tune:(.*))$`,
  'gm',
);
const CHOICES = new RegExp(String.raw`^(?:${LITERAL})(?:\s*,\s*(?:${LITERAL}))*\s*,?$`);

/** Values stay the Python literals that the author wrote, so 1.0 never becomes 1. */
export type Tunable = { name: string; current: string; choices: string[] };
export type Setting = Record<string, string>;

export function findTunables(source: string): Tunable[] {
  const tunables = source.split(/\r\n?|\n/).flatMap((line, index) => declaredOn(line, index + 1));
  const twice = tunables.find(({ name }, index) => tunables.findIndex((other) => other.name === name) < index);
  if (twice) throw new InputError(`the kernel declares ${twice.name} as tunable twice`);
  return tunables;
}

export function applySetting(source: string, setting: Setting): string {
  return source.replace(DECLARATION, (_, head: string, name: string, current: string, comment: string) => {
    return head + (setting[name] ?? current) + comment;
  });
}

export function countSettings(tunables: Tunable[]): number {
  return tunables.reduce((count, { choices }) => count * choices.length, 1);
}

/** The current setting first, then distinct others chosen by `pick`, which returns an index below its argument. */
export function sampleSettings(tunables: Tunable[], limit: number, pick: (count: number) => number): Setting[] {
  const settingOf = (choose: (tunable: Tunable) => string | undefined): string =>
    JSON.stringify(Object.fromEntries(tunables.map((tunable) => [tunable.name, choose(tunable)])));
  const settings = new Set([settingOf(({ current }) => current)]);
  while (settings.size < Math.min(limit, countSettings(tunables))) {
    settings.add(settingOf(({ choices }) => choices[pick(choices.length)]));
  }
  return [...settings].map((setting) => JSON.parse(setting));
}

function declaredOn(line: string, lineNumber: number): Tunable[] {
  if (!/^\s*\w.*#[ \t]*tune:/.test(line)) return [];
  const [, , name, current, , listed = ''] = [...line.matchAll(DECLARATION)][0] ?? [];
  const list = listed.trim().replace(/^\[\s*(.*?)\s*\]$/, '$1');
  if (!name || !current || !CHOICES.test(list)) {
    throw new InputError(
      `line ${lineNumber} of the kernel cannot be tuned. Write it unindented, with Python literals: NAME = 2  # tune: 1, 2, 4`,
    );
  }
  return [{ name, current, choices: [...new Set([current, ...(list.match(new RegExp(LITERAL, 'g')) ?? [])])] }];
}
