const MAX_LENGTH = 80;
const KEPT_AT_START = 30;

/** The middle goes, because paths begin alike and it is their end that names the file. */
export function shortened(label: string): string {
  const characters = [...label.replace(/\s+/g, ' ')];
  if (characters.length > MAX_LENGTH) characters.splice(KEPT_AT_START, characters.length - MAX_LENGTH + 3, '...');
  return characters.join('');
}
