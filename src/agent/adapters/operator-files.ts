// For agents that get a configuration folder of their own, made from the operator's.
import { existsSync } from 'node:fs';
import { mkdir, rm, symlink } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { decodeText, readInputFile } from '../../system/files.ts';
import type { Credential } from './failures.ts';

export type Login = Credential & {
  variables: Record<string, string>;
  secrets: string[];
  /** The contents of its auth.json, or the path of the operator's if it is to use that. */
  auth: object | string;
};

export async function textIfPresent(path: string): Promise<string | null> {
  return existsSync(path) ? decodeText(await readInputFile(path, 'the file')) : null;
}

/** A refresh token works once, so a copy that is used logs the operator out. Not for a confined Agent's home. */
export async function linkLogin(operatorsFile: string, link: string): Promise<void> {
  await mkdir(dirname(link), { recursive: true });
  await rm(link, { force: true, recursive: true });
  await symlink(operatorsFile, link);
}

/** For agents that find Skills only in a folder of their own. Through a link, the sandbox still decides what is seen. */
export async function linkSkills(skills: string[], folder: string): Promise<void> {
  await rm(folder, { force: true, recursive: true });
  await mkdir(folder);
  for (const skill of skills) await symlink(skill, join(folder, basename(skill)));
}

/** The values of the headers or variables whose names suggest a credential. */
export function secretsAmong(values: Record<string, string>): string[] {
  return Object.entries(values).flatMap(([name, value]) =>
    /key|token|secret|authorization/i.test(name) ? value.replace(/^Bearer /, '') : [],
  );
}
