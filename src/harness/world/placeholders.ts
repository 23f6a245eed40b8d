import { InputError } from '../../system/errors.ts';

const PLACEHOLDER = /\{\{(\s*[A-Za-z_]\w*(?::[^{}]*)?\s*)\}\}/g;

/** Others stay as they are. */
export function fill(text: string, values: Record<string, string>): string {
  return text.replace(PLACEHOLDER, (whole, name: string) =>
    Object.hasOwn(values, name) ? String(values[name]) : whole,
  );
}

export function requireKnown(texts: string[], known: string[], where: string): void {
  const unknown = texts
    .flatMap((text) => [...text.matchAll(PLACEHOLDER)])
    .find(([, name = '']) => !known.includes(name));
  if (!unknown) return;
  const choices = known.map((name) => `{{${name}}}`).join(', ');
  throw new InputError(`${where}: ${unknown[0]} is an unknown placeholder; here there are ${choices}`);
}
