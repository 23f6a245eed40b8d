import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, readlinkSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Sandbox } from '../../src/agent/sandbox/sandbox.ts';
import { InputError } from '../../src/system/errors.ts';
import { spawnGuarded } from '../../src/system/guardian.ts';
import { packagePath } from '../../src/system/paths.ts';
import { runAgent } from '../support/agents.ts';
import { claude } from '../support/clis/claude.ts';
import { codex } from '../support/clis/codex.ts';
import { pi } from '../support/clis/pi.ts';
import { tempFolder, writeFiles } from '../support/folders.ts';
import { scriptModel } from '../support/model-server.ts';
import { processesUsing } from '../support/processes.ts';
import { bubblewrap, python } from '../support/programs.ts';
import { Sandbox as Machine } from '../support/sandbox.ts';

const OPTIONS = { bwrap_executable: 'bwrap', read_only_paths: [], proc_mode: 'private' };
const NOBODY = { uid: 65534, gid: 65534 };

const works = (file, args, options = {}) => spawnSync(file, args, options).status === 0;
const canConfine = works(bubblewrap ?? 'bwrap', ['--unshare-all', '--ro-bind', '/', '/', '--proc', '/proc', 'true']);
const sandboxWith = (options = {}, itsPython = python) => new Sandbox({ ...OPTIONS, ...options }, itsPython);
const plain = sandboxWith();

function program(name, text) {
  const path = join(tempFolder({ [name]: `#!/bin/sh\n${text}\n` }), name);
  chmodSync(path, 0o755);
  return path;
}

/** Bubblewrap, started in a namespace of its own that `setup` has changed first. */
const bubblewrapAfter = (setup) =>
  program('bwrap', `exec unshare -Urm sh -c '${setup} && exec "$0" "$@"' '${bubblewrap}' "$@"`);
// Docker covers parts of /proc, after which Linux refuses to mount a fresh one.
const IN_CONTAINER = { bwrap_executable: bubblewrapAfter('mount --bind /dev/null /proc/keys') };

function stubEnv(name, value) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** A campaign's folder with a draft and a Home in it. Paths in `readOnly` and `hidden` are relative to it. */
function campaignWith(files = {}, { readOnly = [], hidden = ['.'] } = {}) {
  const root = tempFolder({ 'draft/kernel.py': 'draft', 'home/.keep': '', ...files });
  const inRoot = (paths) => paths.map((path) => (path.startsWith('/') ? path : join(root, path)));
  return {
    root,
    folder: join(root, 'draft'),
    home: join(root, 'home'),
    readOnly: inRoot(readOnly),
    hidden: inRoot(hidden),
  };
}

async function start(command, { enclosure = campaignWith(), sandbox = plain, env = {} } = {}) {
  const confined = await sandbox.confine(command, { PATH: '/usr/bin:/bin', ...env }, enclosure);
  onTestFinished(confined.close);
  const [file, ...args] = confined.command;
  const { subprocess, killTree } = spawnGuarded(file, args, { env: confined.environment, input: '', all: true });
  onTestFinished(killTree);
  return { subprocess, confined };
}

/** All that a shell script prints. Its arguments are `args`. */
async function sh(script, { args = [], ...where } = {}) {
  return (await (await start(['sh', '-c', script, 'sh', ...args], where)).subprocess).all;
}

/** Those of the paths for which a command succeeds. */
const passing = async (command, args, where) =>
  (await sh(`for path; do (${command}) >/dev/null 2>&1 && echo "$path"; done`, { ...where, args }))
    .split('\n')
    .filter(Boolean);
const readable = (paths, where) => passing('cat "$path"', paths, where);

describe.skipIf(!canConfine)('in the sandbox (skipped where Bubblewrap does not work)', () => {
  test('only the draft, the Home and private temporary folders can be written to', async () => {
    const enclosure = campaignWith({ 'skills/a': '' }, { readOnly: ['skills'] });
    const { root, folder, home } = enclosure;
    const writable = [folder, home, '/tmp', '/dev/shm'];
    const others = ['/', '/usr', '/etc', '/dev', root, join(root, 'skills'), dirname(python)];
    expect(await passing(`touch "$path/note-${process.pid}"`, [...writable, ...others], { enclosure })).toEqual(
      writable,
    );
    expect(writable.filter((path) => existsSync(`${path}/note-${process.pid}`))).toEqual([folder, home]);
  });

  test('the root holds only programs and settings, and there is no GPU', async () => {
    expect(
      await passing('test -e "$path"', ['/usr', '/var', '/run', '/sys', '/etc/shadow', '/etc/ssl/private']),
    ).toEqual(['/usr']);
    expect(await sh('find /dev -type c -o -type b')).not.toMatch(/nvidia|kfd|dri/);
  });

  test('reserved files stay as they are, whatever is done to them or to the folders above', async () => {
    const reserved = { 'draft/tools/deep/run.py': 'kept', 'home/.cli/hooks.json': 'kept', 'dist/gate.cjs': 'kept' };
    const enclosure = campaignWith(reserved, { readOnly: Object.keys(reserved) });
    const where = { enclosure };
    expect(await readable(enclosure.readOnly, where)).toEqual(enclosure.readOnly);
    expect(await passing('echo x > "$path" || chmod 777 "$path" || rm -f "$path"', enclosure.readOnly, where)).toEqual(
      [],
    );
    const parents = ['draft/tools/deep', 'draft/tools', 'draft', 'home/.cli', 'home', 'dist', '.'];
    const moved = [...enclosure.readOnly, ...parents.map((path) => join(enclosure.root, path))];
    expect(await passing('mv "$path" "$path.old"', moved, where)).toEqual([]);
    expect(await sh('echo beside > tools/deep/new && cat tools/deep/new', where)).toBe('beside');
    expect(enclosure.readOnly.map((path) => readFileSync(path, 'utf8'))).toEqual(['kept', 'kept', 'kept']);
  });

  test('a link left in the place of a reserved file is refused, not followed', async () => {
    const enclosure = campaignWith({ 'store/shapes.json': 'secret' }, { readOnly: ['home/skills/shapes.json'] });
    symlinkSync(join(enclosure.root, 'store'), join(enclosure.home, 'skills'));
    await expect(sh('true', { enclosure })).rejects.toThrow(/home\/skills is a symbolic link/);
  });

  test.each(['by its own name', 'through a link'])(
    'private files are out of sight in a folder shown %s',
    async (how) => {
      const secrets = [
        ...['operator/.ssh/key', 'operator/bin/tool', 'cache/drafts/other', 'campaign/store', 'shapes.json'],
        ...['library/.git/config', 'library/a/b/c/d/e/f/.git', 'mirror.git/HEAD'],
      ];
      const real = tempFolder(Object.fromEntries([...secrets, 'library/code.py'].map((path) => [path, 'text'])));
      const shown = how === 'through a link' ? join(tempFolder(), 'link') : real;
      if (shown !== real) symlinkSync(real, shown);
      stubEnv('HOME', join(real, 'operator'));
      stubEnv('ASSAY_CACHE_DIR', join(real, 'cache'));
      const hidden = ['.', join(real, 'campaign'), join(real, 'shapes.json')];
      const enclosure = campaignWith({ 'draft/.git/HEAD': '', 'other/kernel.py': '' }, { hidden });
      const paths = [
        ...['library/code.py', ...secrets].map((path) => join(shown, path)),
        ...['.git/HEAD', '../other/kernel.py'],
      ];
      const env = { PATH: `${real}/operator/bin:${real}/operator:/usr/bin:/bin` };
      const sandbox = sandboxWith({ read_only_paths: [shown] });
      expect(await readable(paths, { enclosure, sandbox, env })).toEqual([join(shown, 'library/code.py')]);
    },
  );

  test('a folder that would come into sight once it is made is refused', async () => {
    const enclosure = campaignWith({ 'shown/a': '' }, { readOnly: ['shown'], hidden: ['shown/later'] });
    await expect(sh('true', { enclosure })).rejects.toThrow(/cannot hide .*later until it exists/);
  });

  test("Node runs, and so does a linked virtual environment in the operator's home", async () => {
    const operator = tempFolder({ secret: '' });
    await execa(python, ['-m', 'venv', '--without-pip', join(operator, 'venv')]);
    symlinkSync('venv', join(operator, 'current'));
    const linked = join(operator, 'current/bin/python3');
    const { stdout: libraries } = await execa(linked, ['-c', 'import site; print(site.getsitepackages()[0])']);
    writeFiles(libraries, { 'mine.py': 'print("imported")' });
    stubEnv('HOME', operator);
    const script = '"$1" -c "import mine, ssl"; node -p 6*7; ls "$2"';
    expect(await sh(script, { sandbox: sandboxWith({}, linked), args: [linked, operator] })).toBe(
      'imported\n42\ncurrent\nvenv',
    );
  });

  test('the environment is made right for the inside, and is in no argument', async () => {
    const enclosure = campaignWith();
    const env = { KEY: 'made-up-key', HOME: '/elsewhere', TMPDIR: '/elsewhere', XDG_CACHE_HOME: '/elsewhere' };
    const script = 'echo "$KEY|$HOME|$TMPDIR|$XDG_CACHE_HOME|$PWD|$(whoami)"';
    const { subprocess, confined } = await start(['sh', '-c', script], { enclosure, env });
    expect((await subprocess).all).toBe(`made-up-key|${enclosure.home}|/tmp||${enclosure.folder}|agent`);
    expect(confined.command.join(' ')).not.toContain('made-up-key');
  });

  test('a server on loopback is reached by name, and named certificates are seen alone', async () => {
    const server = createServer((_, response) => response.end('hello')).listen(0, 'localhost');
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, 'listening');
    const fetching = `fetch('http://localhost:${server.address().port}').then((r) => r.text()).then(console.log)`;
    expect(await sh(`node -e "${fetching}"`)).toBe('hello');

    const names = ['a.pem', 'b.pem', 'folder/c.pem', 'private.key'];
    const folder = tempFolder(Object.fromEntries(names.map((name) => [name, ''])));
    const paths = names.map((name) => join(folder, name));
    const env = { SSL_CERT_FILE: paths[0], NODE_EXTRA_CA_CERTS: paths[1], SSL_CERT_DIR: dirname(paths[2]) };
    expect(await readable(paths, { env })).toEqual(paths.slice(0, 3));
  });

  test('there are no capabilities, and every namespace but the network is new', async () => {
    const isShared = async (name) =>
      (await sh(`readlink /proc/self/ns/${name}`)) === readlinkSync(`/proc/self/ns/${name}`);
    const shared = await Promise.all(['user', 'pid', 'ipc', 'uts', 'mnt', 'net'].map(isShared));
    expect(shared).toEqual([false, false, false, false, false, true]);
    expect(await sh('grep ^Cap /proc/self/status | cut -f2 | sort -u')).toBe('0000000000000000');
  });

  test('everything dies with the process that started it, even if stopped', async () => {
    const enclosure = campaignWith();
    const script = 'setsid sleep 100 & echo started; wait';
    const { command, environment, close } = await plain.confine(['sh', '-c', script], {}, enclosure);
    onTestFinished(close);
    const parent = execa('sh', ['-c', '"$@"; true', 'sh', ...command], { env: environment, reject: false });
    await once(parent.stdout, 'data');
    const tree = processesUsing(enclosure.root);
    expect(tree.length).toBeGreaterThan(3);
    for (const { pid } of tree) process.kill(pid, 'SIGSTOP');
    parent.kill('SIGKILL');
    await expect.poll(() => processesUsing(enclosure.root)).toEqual([]);
  });

  const isOpenToNobody =
    process.getuid() === 0 &&
    works(process.execPath, ['-c', packagePath('bin/assay')], NOBODY) &&
    existsSync('/usr/bin/python3');
  test.skipIf(!isOpenToNobody).each(['private', 'projected'])(
    'an ordinary user is confined alike with a %s /proc (skipped unless root can run this checkout as nobody)',
    async (proc_mode) => {
      const enclosure = campaignWith({ 'draft/tools/a': 'kept', store: 'secret' }, { readOnly: ['draft/tools/a'] });
      await execa('chown', ['-R', `${NOBODY.uid}:${NOBODY.gid}`, enclosure.root]);
      const script = 'id -u; rm -r tools; echo x > new; cat new tools/a ../store';
      const request = { options: { ...OPTIONS, proc_mode }, python: '/usr/bin/python3', enclosure, script };
      const args = ['--import', 'tsx', packagePath('test/support/confine.ts'), JSON.stringify(request)];
      const env = { PATH: '/usr/bin:/bin', HOME: enclosure.root, TMPDIR: enclosure.root };
      const result = await execa(process.execPath, args, { ...NOBODY, env, extendEnv: false, reject: false });
      expect(result.stdout, result.stderr).toBe('65534\nx\nkept');
    },
  );
});

describe.skipIf(!canConfine)('the check (skipped where Bubblewrap does not work)', () => {
  test('passes here', () => expect(plain.check()).resolves.toBeUndefined());

  test.each([
    ['Bubblewrap is missing', { bwrap_executable: 'no-such-bwrap' }, /no-such-bwrap was not found.*apt-get install/],
    ['a path is missing', { read_only_paths: ['/no/such'] }, /\/no\/such, which does not exist/],
    ['a path is relative', { read_only_paths: ['src'] }, /src, which is not an absolute path/],
    ['a path is always hidden', { read_only_paths: ['/'] }, /always hides; name a path inside it/],
    ['a fresh procfs is forbidden', IN_CONTAINER, /forbids a fresh procfs.*"proc_mode": "projected"/],
    [
      'user namespaces are forbidden',
      { bwrap_executable: bubblewrapAfter('echo 0 > /proc/sys/user/max_user_namespaces') },
      /User namespaces.* forbidden here.*max_user_namespaces/,
    ],
  ])('says what to do if %s', async (_, options, advice) => {
    const error = await sandboxWith(options)
      .check()
      .catch((error) => error);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(advice);
  });
});

describe.skipIf(!canConfine)('with a projected /proc (skipped where Bubblewrap does not work)', () => {
  const sandbox = sandboxWith({ ...IN_CONTAINER, proc_mode: 'projected' });

  test('the check passes where a fresh procfs is forbidden', () => expect(sandbox.check()).resolves.toBeUndefined());

  test('no process is seen, and no link leads out', async () => {
    expect((await sh('cd /proc && find . ! -type d | sort', { sandbox })).split('\n')).toEqual(
      ['assay/fd-namer', 'assay/shim.so', 'cpuinfo', 'meminfo', 'self/exe', 'stat'].map((name) => `./${name}`),
    );
  });

  test('Node and Python know their own programs, also when a script names them', async () => {
    const enclosure = campaignWith({ 'draft/run': `#!${process.execPath}\nconsole.log(process.execPath)` });
    const script =
      'env -i "$1" -p process.execPath; chmod +x run; ./run; "$2" -c "import sys, numpy; print(sys.executable)"';
    expect(await sh(script, { sandbox, enclosure, args: [process.execPath, python] })).toBe(
      [process.execPath, process.execPath, python].join('\n'),
    );
  });

  test('Claude Code writes, reads, edits and searches files, runs commands and waits for a tool', async () => {
    const machine = new Machine();
    const file_path = join(machine.root, 'work/draft/new/note.txt');
    const model = await scriptModel(claude, machine, [
      { tool: 'Write', input: { file_path, content: 'first\n' } },
      { tool: 'Read', input: { file_path } },
      { tool: 'Edit', input: { file_path, old_string: 'first', new_string: 'second' } },
      { bash: 'cat new/note.txt; ls /proc/self' },
      { tool: 'Glob', input: { pattern: '**/*.txt' } },
      { tool: 'Grep', input: { pattern: 'second' } },
      { mcp: 'echo-back', input: { text: 'resumed' } },
    ]);
    await runAgent(claude, machine, { sandbox, holdMs: 100 });
    expect(model.seen.slice(1).map(({ result }) => result)).toEqual(
      [/created/, /1\tfirst/, /updated/, /^second\nexe/, /^new\/note.txt/, /\nnew\/note.txt/, /echoed.*resumed/].map(
        (pattern) => expect.stringMatching(pattern),
      ),
    );
  });

  test.for([codex, pi])('$cli runs a command and calls a tool', async (dialect, { skip }) => {
    if (dialect.missing) skip(dialect.missing);
    const machine = new Machine();
    const model = await scriptModel(dialect, machine, [
      { bash: 'echo "only $(ls /proc/self)"' },
      { mcp: 'echo-back', input: { text: 'resumed' } },
    ]);
    await runAgent(dialect, machine, { sandbox, holdMs: 100 });
    expect(model.seen[1].result).toMatch(/only exe/);
    expect(model.seen[2].result).toMatch(/echoed.*resumed/);
  });

  test('closing leaves no helper running', async () => {
    const { subprocess, confined } = await start(['true'], { sandbox });
    await subprocess;
    const scratch = dirname(confined.command.find((word) => word.endsWith('/passwd')));
    expect(processesUsing(scratch)).toHaveLength(1);
    await confined.close();
    expect([processesUsing(scratch), existsSync(scratch)]).toEqual([[], false]);
  });
});

describe('assay preflight', () => {
  test('reports that the shim can be built', async () => {
    expect(await new Machine().assay('preflight')).toMatchObject({
      exitCode: 0,
      stdout: '{"check":"projected_proc_compile","status":"ready"}',
    });
  });

  test.each([
    ['a compiler', { PATH: tempFolder() }, /needs a C compiler.*apt-get install gcc/],
    ['headers', { PATH: dirname(program('cc', 'PATH=/usr/bin:/bin exec cc -nostdinc "$@"')) }, /headers.*libc6-dev/],
    ['temporary storage', { TMPDIR: '/no/such' }, /temporary storage.*TMPDIR/],
  ])('says what to do without %s', async (_, env, advice) => {
    const machine = new Machine();
    Object.assign(machine.env, env);
    expect(await machine.assay('preflight')).toMatchObject({
      exitCode: 2,
      stdout: '',
      stderr: expect.stringMatching(advice),
    });
  });
});
