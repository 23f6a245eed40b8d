import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { Secrets } from '../../system/secrets.ts';

const KNOWN_FORMS: Record<string, RegExp> = {
  'a private key': /-----BEGIN [A-Z ]*PRIVATE KEY-----/,
  "a model provider's key": /\bsk-(ant-|proj-)?(?=[\w-]*\d)(?=[\w-]*[A-Z])[\w-]{32,}/,
  'an AWS key': /\b(AKIA|ASIA)(?!\w*EXAMPLE)[A-Z0-9]{16}\b/,
  'a GitHub token': /\b(gh[pousr]_|github_pat_)\w{36,}/,
  'a Slack token': /\bxox[abprs]-\d[\w-]{20,}/,
  'a live Stripe key': /\b[sr]k_live_\w{20,}/,
  'a Google key': /\bAIza[\w-]{35}\b/,
};
const ENV_FILE = /^\.env(\.(?!example|sample|template|dist).*)?$/;

/** Bundles are committed and shared. Each problem names the file, and never quotes it. */
export function secretsIn(folder: string, files: string[], repository: string): string[] {
  const find = secretFinder(repository);
  return files.flatMap((path) => find(path, readFileSync(join(folder, path))));
}

export function secretFinder(repository: string): (path: string, bytes: Buffer) => string[] {
  const known = new Secrets();
  for (const entry of readdirSync(repository, { withFileTypes: true })) {
    if (entry.isFile() && ENV_FILE.test(entry.name))
      known.addVariables(parseEnv(readFileSync(join(repository, entry.name), 'utf8')) as NodeJS.ProcessEnv);
  }
  return (path, bytes) => {
    const text = bytes.toString('latin1');
    const form = Object.keys(KNOWN_FORMS).find((name) => KNOWN_FORMS[name]?.test(text));
    const found = form ?? (known.areIn(text) && "a credential from your environment or the repository's .env");
    return found ? [`${path} holds ${found}; put a made-up value there`] : [];
  };
}
