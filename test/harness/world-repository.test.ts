import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { listEntries } from '../../src/harness/world/entries.ts';
import { copyRepository, digestOfRepository } from '../../src/harness/world/repository.ts';
import { tempFolder } from '../support/folders.ts';

const KEY = ['-----BEGIN', 'PRIVATE KEY-----\nmade up'].join(' ');
const empty = (names) => Object.fromEntries(names.map((name) => [name, '']));
const KEPT = {
  ...empty([
    '.env.example',
    'app/.env.local.sample',
    'app/env.py',
    'app/secrets.py',
    'app/environment.json',
    'app/world.json',
  ]),
  'ca.pem': '-----BEGIN CERTIFICATE-----',
};
const LEFT = {
  ...empty([
    '.env',
    '.env.production',
    'app/.env',
    'prod.env',
    '.envrc',
    '.dev.vars',
    'tls.key',
    '.streamlit/secrets.toml',
  ]),
  ...empty([
    '.git/config',
    'app/.git',
    '.aws/credentials',
    'node_modules/a/index.js',
    '.venv/pyvenv.cfg',
    'app/__pycache__/a.pyc',
  ]),
  ...empty([
    'suite/contract.json',
    'suite/world.json',
    'suite/checks/a.mjs',
    'out/.suite/a',
    'out/result.json',
    '.assay/a',
  ]),
  ...{ 'tls.pem': KEY, 'account.json': JSON.stringify({ private_key: KEY }), deploy_key: KEY },
};

const filesOf = (folder) =>
  listEntries(folder)
    .flatMap(({ path, kind }) => (kind === 'folder' ? [] : path))
    .sort();

test("results leave the agent's own files in their folder alone, also at the root", async () => {
  const own = { 'a.js': '', 'src/b.js': '' };
  const results = empty(['.suite/a', 'junit.xml', 'receipts/a.json', 'src/.suite/a', 'src/result.json']);
  const { folder } = await copyRepository(tempFolder({ ...own, ...results }));
  expect(filesOf(folder)).toEqual(Object.keys(own));
});

test('the copy has no credentials, history, packages, bundles or results, and neither has the digest', async () => {
  const { folder, digest } = await copyRepository(tempFolder({ ...KEPT, ...LEFT }));
  expect(filesOf(folder)).toEqual(Object.keys(KEPT).sort());
  expect(digest).toBe(await digestOfRepository(tempFolder(KEPT)));
  expect(digest).not.toBe(await digestOfRepository(tempFolder({ ...KEPT, 'app/env.py': 'x' })));
});

test("a package manager's settings lose only their logins", async () => {
  const { folder } = await copyRepository(
    tempFolder({ '.npmrc': 'legacy-peer-deps=true\n//example.com/:_authToken=hush' }),
  );
  expect(readFileSync(join(folder, '.npmrc'), 'utf8')).toBe('legacy-peer-deps=true\n');
});

test('links stay within the copy, or are left out', async () => {
  const [repository, outside] = [tempFolder({ 'a/file': 'x' }), tempFolder({ secret: 'x' })];
  const links = { near: 'a/file', 'a/far': join(repository, 'a/file'), out: outside, through: 'out/secret', up: '..' };
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(repository, path));
  const copied = listEntries((await copyRepository(repository)).folder).filter(({ kind }) => kind === 'link');
  expect(Object.fromEntries(copied.map(({ path, target }) => [path, target]))).toEqual({
    near: 'a/file',
    'a/far': 'file',
  });
});

test('a repository that is not there is named', async () => {
  await expect(copyRepository(join(tempFolder(), 'none'))).rejects.toThrow(/none does not exist/);
});
