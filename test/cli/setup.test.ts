import { chmodSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { natsServer, python } from '../support/programs.ts';
import { Sandbox } from '../support/sandbox.ts';

const named = (lines: { name: string }[], name: string) => lines.find((line) => line.name === name);

test('doctor shows what was found, passing over a nats-server that is too old', async () => {
  const sandbox = new Sandbox({ 'old/nats-server': '#!/bin/sh\necho "nats-server: v2.9.10"\n' });
  chmodSync(join(sandbox.root, 'old/nats-server'), 0o755);
  sandbox.env.PATH = `${join(sandbox.root, 'old')}:${sandbox.env.PATH}`;
  const { exitCode, lines } = await sandbox.json('doctor');
  expect([exitCode, named(lines, 'python').path, named(lines, 'nats-server').path]).toEqual([0, python, natsServer]);
  expect(named(lines, 'claude')).toMatchObject({
    found: false,
    required: false,
    install: expect.stringContaining('npm install'),
  });
});

test('what setup cannot supply, it names with the command to get it', async () => {
  const sandbox = new Sandbox();
  sandbox.env.PATH = join(sandbox.root, 'only-nats');
  mkdirSync(sandbox.env.PATH);
  symlinkSync(natsServer, join(sandbox.env.PATH, 'nats-server'));
  expect(await sandbox.assay('setup')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('apt-get install python3 python3-venv'),
  });
  const { exitCode, lines } = await sandbox.json('doctor');
  expect([exitCode, named(lines, 'git').install, named(lines, 'python').install]).toEqual([
    2,
    'sudo apt-get install git',
    'assay setup',
  ]);
});
