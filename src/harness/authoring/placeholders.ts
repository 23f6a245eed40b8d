// Data that no real user would give. An agent's model may take it for a test, and behave otherwise.
const PLACEHOLDERS = [
  /\b(john|jane) doe\b/gi,
  /\btest (user|customer)\b/gi,
  /\blorem ipsum\b/gi,
  /\b123 (main|fake|test) st(reet)?\b/gi,
  /(?<![\d.])(123456|(\d)\2{5})(?!\d)/g,
  /\b4242[ -]?4242[ -]?4242[ -]?4242\b/g,
  /(?<=\bend(?:ing|s) (?:in|with) )(0000|1111|1234|4242|4444)\b/gi,
];

/** Those in `text` that are not also in `known`, which is the world's own data. */
export function placeholdersIn(text: string, known: string): string[] {
  const found = new Set(PLACEHOLDERS.flatMap((pattern) => text.match(pattern) ?? []));
  return [...found].filter((each) => !known.toLowerCase().includes(each.toLowerCase()));
}
