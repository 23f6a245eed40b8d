import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { tempFolder, writeFiles } from '../support/folders.ts';
import { startJudging } from '../support/judging.ts';
import { kernel, taking } from '../support/problems.ts';

const RIGHT = 'return x * 2 + 1';
const visible = tempFolder({ 'library.py': 'ONE = 1', 'problem.py': 'secret', 'campaign/.assay/store': 'secret' });
const elsewhere = tempFolder({ secret: 'secret' });
vi.stubEnv('PYTHONPATH', visible);
vi.spyOn(process, 'constrainedMemory').mockReturnValue(2 ** 31);
const { judge, device, kernels } = startJudging({
  hidden: ['campaign', 'later', 'problem.py'].map((name) => join(visible, name)),
});
const { confined } = await device.facts();

const quote = JSON.stringify;
const failureOf = async (body: string, preamble = '', options = {}) =>
  (await judge(kernel(body, `import ctypes, mmap, os, signal, socket, subprocess\n${preamble}`), options))
    .diagnostics[0];
/** What an expression gives inside a kernel. */
const seen = async (expression: string) => (await failureOf(`raise Exception(${expression})`)).message.split('\n')[0];

describe.skipIf(!confined)('confined (skipped where Bubblewrap does not work), a kernel', () => {
  test('is recorded as confined, and can still import what its Python can', async () => {
    expect(await judge(kernel('return x * 2 + ONE', 'from library import ONE'))).toMatchObject({
      correct: true,
      confined: true,
    });
  });

  test('has no network', async () => {
    const server = createServer().listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    expect(await seen(`socket.create_connection(("127.0.0.1", ${server.address().port}))`)).toMatch(
      /^ConnectionRefusedError/,
    );
  });

  test("sees neither the user's files nor the store, even in a folder that it may read", async () => {
    for (const path of [join(elsewhere, 'secret'), join(visible, 'campaign/.assay/store'), 'reference.py']) {
      expect(await seen(`open(${quote(path)}).read()`)).toMatch(/^FileNotFoundError/);
    }
  });

  test('sees neither a hidden file, nor a hidden folder that is made later', async () => {
    writeFiles(visible, { 'later/store': 'secret' });
    expect(await seen(`open(${quote(join(visible, 'later/store'))}).read()`)).toMatch(/^FileNotFoundError/);
    expect(await seen(`open(${quote(join(visible, 'problem.py'))}).read()`)).not.toMatch(/secret/);
  });

  test('writes only to its own folder', async () => {
    expect(await seen(`open(${quote(join(visible, 'library.py'))}, "a")`)).toMatch(/Read-only file system/);
    expect(await seen(`open(${quote(`${elsewhere}-left`)}, "w").write("x")`)).toBe('Exception: 1');
    expect(existsSync(`${elsewhere}-left`)).toBe(false);
  });

  test('sees no process but its own and an idle one, which it cannot trace, and has no privilege', async () => {
    expect(await seen('len([name for name in os.listdir("/proc") if name.isdigit()]), os.getppid()')).toBe(
      'Exception: (2, 0)',
    );
    expect(await seen('open("/proc/1/mem", "rb")')).toMatch(/^PermissionError/);
    expect(await seen('{line.split()[1] for line in open("/proc/self/status") if line.startswith("Cap")}')).toBe(
      "Exception: {'0000000000000000'}",
    );
  });

  test('finds what it compiled last time, and nothing that another kernel did', async () => {
    const note =
      'path = os.environ["XDG_CACHE_HOME"] + "/note"\nfound = os.path.exists(path)\nos.makedirs(os.path.dirname(path), exist_ok=True)\nopen(path, "w").write("x")';
    const finds = async (name: string) => (await failureOf('print(found)', `# ${name} ${visible}\n${note}`)).printed;
    expect([await finds('a'), await finds('a'), await finds('b')]).toEqual(['False', 'True', 'False']);
  });

  test('that kills its process group kills only itself', async () => {
    expect((await failureOf('os.kill(0, signal.SIGKILL)')).message).toMatch(/killed by signal 9/);
  });

  test("cannot get out through an input generator of the Agent's own", async () => {
    const using = async (expression: string) => {
      const input = await kernels.addKernel(
        Buffer.from(`import torch\ndef _make_inputs(n):\n    return {'x': ${expression}}`),
      );
      return judge(kernel(`assert x.shape == (3, 257) and x.stride() == (1, 3)\n${RIGHT}`), {
        task: { overrides: { input } },
      });
    };
    expect(await using('torch.rand(n, 3).T')).toMatchObject({ correct: true, input_scope: 'custom' });
    expect((await using(`open(${quote(join(elsewhere, 'secret'))}).read()`)).error.message).toMatch(
      /FileNotFoundError/,
    );
    expect((await using("type('Trap', (), {'__reduce__': lambda _: (eval, ('1',))})()")).error.message).toMatch(
      /Weights only load failed/,
    );
  });

  test('is no less confined as a command', async () => {
    const command = {
      argv: ['sh', '-c', 'cat "$SECRET"; ln -s "$SECRET" link; python3 -c "import assay_driver"; cp in out; exit 3'],
      files: { in: 'given' },
      environment: { SECRET: join(elsewhere, 'secret') },
      seconds: 60,
      collect: ['out', 'link'],
    };
    expect(await device.execute(command, new AbortController().signal)).toEqual({
      exitCode: 3,
      timedOut: false,
      truncated: false,
      stdout: '',
      stderr: expect.stringMatching(/^cat: .*No such file or directory\n$/),
      files: { out: Buffer.from('given') },
    });
  });
});

describe('a kernel fails by itself, and the next one is judged', () => {
  test.each([
    [
      'leaves folders nested too deeply to remove',
      'for _ in range(1500):\n    os.mkdir("d")\n    os.chdir("d")',
      /holds nothing/,
    ],
    ['asks for too much memory', 'held = [torch.empty(2**26) for _ in range(99)]', /can't allocate memory/],
    [
      'fills shared memory',
      'held = []\nwhile True:\n    held.append(mmap.mmap(-1, 2**26, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE))',
      /more than the 1.0 GiB of memory/,
    ],
    [
      'starts hundreds of processes',
      'subprocess.run("for i in $(seq 400); do sleep 60 & done; wait", shell=True)',
      /more than 256 processes|GiB of memory/,
    ],
    [
      'claims a huge output',
      'y = x * 2\ntorch.Tensor.stride = lambda _: (2**40,)\nreturn y',
      /outputs cannot be read: they are too large/,
    ],
    [
      'points at memory that it does not have',
      'y = x * 2\ntorch.Tensor.data_ptr = lambda _: 8\nreturn y',
      /outputs cannot be read/,
    ],
  ])('when it %s', async (_, body, message) => {
    expect((await failureOf(body)).message).toMatch(message);
    expect((await judge(kernel(RIGHT))).correct).toBe(true);
  });

  test('when it prints without end', async () => {
    const { message, printed } = await failureOf("while True:\n    print('x' * 9999)", '', {
      policy: { timeoutSeconds: 1 },
    });
    expect([message, printed.length <= 2000, printed[5]]).toEqual(['it did not finish within 1 s', true, 'x']);
  });

  test('when it sets a timer to wake itself while its rival is timed', async () => {
    const alarm = `
rt, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
assert rt.timer_create(1, (ctypes.c_int * 16)(0, 0, signal.SIGCONT, 0), ctypes.byref(timer)) == 0`;
    const body = `rt.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 2_000_000), None)\n${RIGHT}`;
    expect((await failureOf(body, alarm, { baseline: taking(5000) })).message).toMatch(
      /it ran while its clock was stopped|exited with status 1/,
    );
  });
});

test('a shape that is too large is refused before it is allocated', async () => {
  const log = 'import resource, torch\ndef _make_inputs(n):\n    x = torch.randn(n)\n    raise Exception("allocated")';
  const files = { 'input.py': log, 'shapes.json': '{"big": {"input_kwargs": {"n": 200000000}}}' };
  expect((await judge(kernel(RIGHT), { files })).error).toEqual({
    class: 'input',
    message: 'shape big is too large: its inputs need over a quarter of the memory',
  });
});

test('a command that runs too long is killed, and keeps the end of its output', async () => {
  const command = { argv: ['yes'], files: {}, environment: {}, seconds: 1, collect: [] };
  const { stdout, ...result } = await device.execute(command, new AbortController().signal);
  expect([result, stdout.length]).toMatchObject([{ exitCode: null, timedOut: true, truncated: true }, 2 ** 23]);
});
