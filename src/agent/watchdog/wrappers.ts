import { type Command, locate, nameOf, splitOptions } from './command.ts';

type Wrapper = {
  /** Its options that take a value. */
  valued?: string;
  /** How many operands of its own come before the command. */
  operands?: number;
  /** Its options with which it runs no command. */
  idle?: string;
  /** Its options that name the command's working folder. */
  chdir?: string;
};

const CONDA_RUN = { valued: '-n -p --name --prefix --cwd', chdir: '--cwd' };
const PERF = { valued: '-e -r -o -x -F -c -C -p -M --event --repeat --output --call-graph' };

const WRAPPERS = new Map<string, Wrapper>(
  Object.entries({
    builtin: {},
    chrt: { operands: 1, idle: '-p' },
    command: { idle: '-v -V' },
    doas: { valued: '-u' },
    env: { valued: '-u -C --unset --chdir', chdir: '-C --chdir' },
    exec: { valued: '-a' },
    flock: { valued: '-w -E --timeout', operands: 1 },
    ionice: { valued: '-c -n', idle: '-p' },
    nice: { valued: '-n --adjustment' },
    nohup: {},
    npx: { valued: '-p --package' },
    numactl: { valued: '-C -N -m -i -p' },
    setsid: {},
    stdbuf: { valued: '-i -o -e' },
    strace: { valued: '-e -o -p -s' },
    sudo: { valued: '-u -g -p -D --user --group --chdir', idle: '-l -e', chdir: '-D --chdir' },
    taskset: { operands: 1, idle: '-p' },
    time: { valued: '-f -o --format --output' },
    timeout: { valued: '-s -k --signal --kill-after', operands: 1 },
    valgrind: {},
    watch: { valued: '-n --interval' },
    xargs: { valued: '-a -d -E -I -L -n -P -s --max-args --max-procs' },
    'conda run': CONDA_RUN,
    'mamba run': CONDA_RUN,
    'micromamba run': CONDA_RUN,
    'perf record': PERF,
    'perf stat': PERF,
    'pipenv run': {},
    'pixi run': { valued: '-e' },
    'poetry run': {},
    'uv run': { valued: '-p --python --project --directory --extra --group --env-file', chdir: '--directory' },
  }),
);

/** The command that this one starts, if it is a wrapper. */
export function unwrap(command: Command): Command | null {
  const name = nameOf(command);
  if (name === 'find') return startedByFind(command);
  const wrapper = WRAPPERS.get(name) ?? WRAPPERS.get(`${name} ${command.args[0]}`);
  if (!wrapper) return null;

  const { options, rest } = splitOptions(command.args.slice(WRAPPERS.has(name) ? 0 : 1), wrapper.valued);
  const given = (names = '') => names.split(' ').flatMap((option) => options.get(option) ?? []);
  if (given(wrapper.idle).length || given('--help --version').length) return null;

  const start = rest.findIndex((word, at) => at >= (wrapper.operands ?? 0) && !/^\w+=/.test(word));
  const program = rest[start];
  if (program === undefined) return null;
  const [folder] = given(wrapper.chdir);
  return {
    program,
    args: rest.slice(start + 1),
    cwd: folder ? locate(folder, command.cwd) : command.cwd,
    input: name === 'xargs' ? null : command.input,
  };
}

function startedByFind({ args, cwd }: Command): Command | null {
  const start = args.indexOf('-exec') + 1;
  const end = args.findIndex((word, at) => at > start && (word === ';' || word === '+'));
  const [program, ...rest] = start > 0 && end > 0 ? args.slice(start, end) : [];
  return program ? { program, args: rest, cwd, input: null } : null;
}
