// An export must state its style without running the kernel, so this reads from the text what the driver finds by asking.
import type { Definition } from './sol-schema.ts';

const STRING_OR_COMMENT = /"""[\s\S]*?"""|'''[\s\S]*?'''|"[^"\n]*"|'[^'\n]*'|#.*/g;

/** Whether a kernel's `run` fills destinations, or null if its text does not show. */
export function takesDestinations(kernel: string, { inputs }: Definition): boolean | null {
  const code = kernel.replace(/\\./g, '').replace(STRING_OR_COMMENT, '');
  const stated = lastMatch(code, /^DESTINATION_PASSING\b[^=\n]*= *(True|False)\b/gm);
  if (stated) return stated[1] === 'True';

  // As in `run = torch.compile(forward)`.
  const wrapped = lastMatch(code, /^run *=(.*)/gm)?.[1]?.match(/\w+/g) ?? [];
  const [parameters] = [...wrapped, 'run'].flatMap((name) => parametersOf(code, name) ?? []);
  if (parameters === undefined) return null;
  const [positional = ''] = parameters.split('*');
  const required = positional.split(',').filter((parameter) => /^\s*\w[^=]*$/.test(parameter));
  return required.length > Object.keys(inputs).length;
}

/** The text of a function's parameter list, without what is nested in brackets. */
function parametersOf(code: string, name: string): string | null {
  const header =
    lastMatch(code, new RegExp(`^def +${name} *\\(`, 'gm')) ??
    lastMatch(code, new RegExp(`^[ \\t]+def +${name} *\\((?!\\s*self\\b)`, 'gm'));
  if (!header) return null;
  let [parameters, depth] = ['', 0];
  for (const character of code.slice(header.index + header[0].length)) {
    if ('([{'.includes(character)) depth++;
    else if (')]}'.includes(character)) depth--;
    else if (depth === 0) parameters += character;
    if (depth < 0) break;
  }
  return parameters;
}

function lastMatch(code: string, pattern: RegExp): RegExpExecArray | undefined {
  return [...code.matchAll(pattern)].at(-1);
}
