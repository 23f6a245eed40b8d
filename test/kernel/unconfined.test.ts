// Without Bubblewrap a kernel can write a log, which lets these tests see what it meets.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { lockDevice } from '../../src/device/device-lock.ts';
import { tempFolder } from '../support/folders.ts';
import { startJudging } from '../support/judging.ts';
import { kernel, TWO_SHAPES } from '../support/problems.ts';
import { isAlive } from '../support/processes.ts';

vi.mock('../../src/system/setup/bubblewrap.ts', () => ({ findBubblewrap: async () => null }));

const { judge } = startJudging();
const RIGHT = 'return x * 2 + 1';
const logFile = () => join(tempFolder({ log: '' }), 'log');
const logging = (path: string, expression: string) => `open(${JSON.stringify(path)}, 'a').write(f'{${expression}}\\n')`;
const linesOf = (path: string) => readFileSync(path, 'utf8').trim().split('\n');

test('the result says that the kernel was not confined', async () => {
  expect(await judge(kernel(RIGHT))).toMatchObject({ correct: true, confined: false });
});

test('even so it cannot leave its core, or be traced', async () => {
  const body =
    'os.sched_setaffinity(0, range(os.cpu_count()))\nraise Exception(len(os.sched_getaffinity(0)), ctypes.CDLL(None).ptrace(0, 0, 0, 0))';
  expect((await judge(kernel(body, 'import ctypes, os'))).diagnostics[0].message).toMatch(/^Exception: \(1, -1\)/);
});

test('values never come twice, in checks or in timing, but buffers sometimes do', async () => {
  const log = logFile();
  await judge(kernel(`${logging(log, 'x.data_ptr(), (x / x.norm())[:4].tolist()')}\n${RIGHT}`), {
    baseline: kernel(RIGHT),
    policy: { minImprovementPct: 90, minRounds: 8 },
  });
  const calls = linesOf(log).map((line) => /^\((\d+), (.*)/.exec(line));
  const distinct = (part: number) => new Set(calls.map((call) => call[part])).size;
  expect([calls.length > 40, distinct(2), distinct(1) > 1 && distinct(1) < calls.length]).toEqual([
    true,
    calls.length,
    true,
  ]);
});

test('each shape gets six cases and two varied ones, on values that no other job has had', async () => {
  const log = logFile();
  const options = { files: { 'shapes.json': TWO_SHAPES }, task: { mode: 'correctness_only' } };
  for (const _ of [1, 2]) await judge(kernel(`${logging(log, 'x[:4].tolist()')}\n${RIGHT}`), options);
  expect([linesOf(log).length, new Set(linesOf(log)).size]).toEqual([32, 32]);
});

test('reference, kernel and baseline each have a process, with neither the input generator nor our environment', async () => {
  const log = logFile();
  const source = (name: string) =>
    kernel(
      `${logging(log, `"${name}", os.getpid(), "input" in sys.modules, "VITEST" in os.environ`)}\n${RIGHT}`,
      'import os, sys',
    );
  await judge(source('kernel'), {
    baseline: source('baseline'),
    files: { 'reference.py': source('reference') },
    policy: { minImprovementPct: 90 },
  });
  const seen = [...new Set(linesOf(log))].sort();
  expect(seen.map((line) => line.replace(/ \d+,/, ''))).toEqual([
    "('baseline', False, False)",
    "('kernel', False, False)",
    "('reference', False, False)",
  ]);
  expect(new Set(seen.map((line) => /\d+/.exec(line)[0])).size).toBe(3);
});

test('no process that a kernel starts outlives its call', async () => {
  const log = logFile();
  const start = logging(log, 'subprocess.Popen(["sleep", "300"], start_new_session=True).pid');
  await judge(kernel(`${start}\n${RIGHT}`, 'import subprocess'), { task: { mode: 'correctness_only' } });
  expect(linesOf(log).map(Number).map(isAlive)).toEqual(Array(8).fill(false));
});

test('a job waits while anything else on the machine has the device', async () => {
  const log = logFile();
  const lock = await lockDevice('cpu');
  const waiting = judge(kernel(RIGHT, logging(log, '"loaded"')));
  await sleep(700);
  expect(linesOf(log)).toEqual(['']);
  lock.release();
  expect((await waiting).correct).toBe(true);
});

test('a cancelled job leaves no process, and the next one runs', async () => {
  const log = logFile();
  const controller = new AbortController();
  const cancelled = judge(kernel(`${logging(log, 'os.getpid()')}\nspin(1e9)`, 'import os'), {
    signal: controller.signal,
  });
  await expect.poll(() => linesOf(log)[0]).not.toBe('');
  controller.abort();
  await expect(cancelled).rejects.toThrow();
  expect(isAlive(Number(linesOf(log)[0]))).toBe(false);
  expect((await judge(kernel(RIGHT))).correct).toBe(true);
});
