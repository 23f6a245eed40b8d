import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Box } from '../../src/harness/world/box.ts';
import { makeScratchFolder } from '../../src/system/guardian.ts';

async function open(options = {}) {
  const box = await Box.open({ writable: [], readOnly: [], isConfined: true, ...options });
  onTestFinished(() => box.close());
  return box;
}

async function shell(box, script) {
  const child = await box.spawn(['sh', '-c', script], { cwd: '/', env: {} });
  const [stdout, stderr, status] = await Promise.all([text(child.stdout), text(child.stderr), child.exited]);
  return { stdout, stderr, status };
}

afterEach(() => vi.unstubAllEnvs());

describe.each([true, false])('a box, confined: %s', (isConfined) => {
  test('loses nothing that quick children print', async () => {
    const box = await open({ isConfined });
    const numbers = [...Array(60).keys()];
    const results = await Promise.all(numbers.map((n) => shell(box, `echo out${n}; echo err >&2; exit ${n}`)));
    expect(results).toEqual(numbers.map((n) => ({ stdout: `out${n}\n`, stderr: 'err\n', status: n })));
  });

  test('passes input, and names a program that is missing', async () => {
    const box = await open({ isConfined });
    const child = await box.spawn(['wc', '-c'], { cwd: '/', env: {} });
    child.stdin.end('x'.repeat(1e6));
    expect(await text(child.stdout)).toBe('1000000\n');
    await expect(box.spawn(['nothing-so-named'], { cwd: '/', env: {} })).rejects.toThrow(
      'cannot start nothing-so-named',
    );
  });

  test('connects both ways', async () => {
    const box = await open({ isConfined });
    const port = await box.listen((socket) => socket.end('first words'));
    expect(await text(await box.connect(port))).toBe('first words');
    await expect(box.connect(await box.freePort())).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  });

  test('kills a child with its daemons', async () => {
    const box = await open({ isConfined });
    const child = await box.spawn(['sh', '-c', 'setsid sleep 100 & echo up; exec env -i sleep 100'], {
      cwd: '/',
      env: {},
    });
    await once(child.stdout, 'data');
    const closed = once(child.stdout, 'close');
    await child.kill();
    await closed;
    expect(await child.exited).toBeNull();
  });

  test('ends its children and refuses more once closed', async () => {
    const box = await open({ isConfined });
    const child = await box.spawn(['sleep', '100'], { cwd: '/', env: {} });
    await box.close();
    expect(await child.exited).toBeNull();
    await child.kill();
    await expect(box.connect(1)).rejects.toThrow('the sandbox has ended');
  });
});

test('a confined box sees only what it is given, and not our loopback', async () => {
  const [writable, readOnly, unseen] = [makeScratchFolder(), makeScratchFolder(), makeScratchFolder()];
  let connections = 0;
  const server = createServer(() => connections++).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const box = await open({ writable: [writable], readOnly: [readOnly] });
  const { stdout } = await shell(box, `touch ${writable}/a ${readOnly}/a; ls -d ${readOnly} ${unseen}`);
  expect(stdout).toBe(`${readOnly}\n`);
  expect([writable, readOnly].map((folder) => existsSync(join(folder, 'a')))).toEqual([true, false]);
  await expect(box.connect(server.address().port)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  expect(connections).toBe(0);
});

test('a language installed in the home works, and what lies beside it is hidden', async () => {
  const home = makeScratchFolder();
  await shell(
    await open({ writable: [home] }),
    `cd ${home}; python3 -m venv --without-pip tools; touch tools/credentials notes`,
  );
  vi.stubEnv('HOME', home);
  vi.stubEnv('PATH', `${home}/tools/bin:/usr/bin:/bin`);
  const { stdout } = await shell(
    await open(),
    `python3 -c 'import sys, ssl; print(sys.prefix)'; ls ${home}/notes ${home}/tools/credentials`,
  );
  expect(stdout).toBe(`${home}/tools\n`);
});

test('a sandbox that cannot start says why, and nothing runs without it', async () => {
  const folder = makeScratchFolder();
  writeFileSync(join(folder, 'bwrap'), '#!/bin/sh\necho "bwrap: No permissions to create a namespace" >&2; exit 1', {
    mode: 0o755,
  });
  vi.stubEnv('PATH', `${folder}:${process.env.PATH}`);
  await expect(open()).rejects.toThrow(/No permissions.*max_user_namespaces.*--no-sandbox/s);
});
