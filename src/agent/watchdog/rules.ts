// What is forbidden, as far as a program's name and arguments tell.
import { posix } from 'node:path';
import { isWithin } from '../../system/files.ts';
import { type Command, locate, nameOf, operandsOf, splitOptions } from './command.ts';

export type Offence = 'install' | 'build' | 'profile' | 'kernel' | 'gateway' | 'launcher';

type Test = (command: Command, folder: string) => boolean;

/** Matches any one of some patterns, which spaces separate, in full. */
export function oneOf(patterns: string): RegExp {
  return new RegExp(`^(?:${patterns.trim().split(/\s+/).join('|')})$`);
}

const HELP = oneOf('--help -help -h --version -version');
const QUERY = oneOf('--help -help -h help --version -version -V -v --list-[\\w-]+ -arch-ls -code-ls');
const BUILD_TREE = /pip-(install|build|req-build|wheel|modern-metadata)-/;

/** The options with a value that package managers take before a subcommand. */
const VALUED = `-o -c -t -C --cache-dir --cwd --directory --log --prefix --project --proxy --python --root-prefix`;

const always: Test = ({ args }) => !args.some((word) => HELP.test(word));

function both(first: Test, second: Test): Test {
  return (command, folder) => first(command, folder) && second(command, folder);
}

function not(test: Test): Test {
  return (command, folder) => !test(command, folder);
}

/** In a pattern, a dot joins a subcommand to its own. */
function subcommand(patterns: string): Test {
  const pattern = oneOf(patterns);
  return both(always, ({ args }) => {
    const [first = '', ...others] = splitOptions(args, VALUED).rest;
    return pattern.test(first) || pattern.test(`${first}.${operandsOf(others)[0]}`);
  });
}

function argument(patterns: string): Test {
  const pattern = oneOf(patterns);
  return both(always, ({ args }) => args.some((word) => pattern.test(word.split('=', 1)[0] ?? '')));
}

const isQuery: Test = ({ args }) => args.length > 0 && args.every((word) => QUERY.test(word));
const doesWork: Test = ({ args }) => args.some((word) => !QUERY.test(word));
const startsWithOption: Test = ({ args }) => args[0]?.startsWith('-') ?? false;

const inBuildTree: Test = ({ args, cwd }, folder) =>
  [...args, cwd ?? ''].some((word) => BUILD_TREE.test(word.replace(folder, '')));

const namesAssay: Test = ({ args }) =>
  operandsOf(args).some((word) => /(^|[/|^(])(assay|nats|nats-server)($|[ |$)]|\.\*)/.test(word));

/** A folder that lies in a store is still the Agent's own. */
export function isInStore(word: string, cwd: string | null, folder: string): boolean {
  const path = locate(word, cwd) ?? word;
  const isOwn = path === folder || isWithin(folder, path);
  return (isOwn ? posix.relative(folder, path) : path).split('/').includes('.assay');
}

const touchesStore: Test = ({ args, cwd }, folder) => operandsOf(args).some((word) => isInStore(word, cwd, folder));

const searchesStore: Test = (command, folder) => {
  const tests = command.args.findIndex((word) => /^[-(!]/.test(word));
  return touchesStore({ ...command, args: command.args.slice(0, tests) }, folder);
};

const NVIDIA_SETTINGS = `-pm --persistence-mode -e --ecc-config -p --reset-[\\w-]+ -c --compute-mode -r --gpu-reset
  -lgc -lmc -lmcd --lock-[\\w-]+ -rgc -rmc -rmcd -ac -rac --applications-clocks -pl --power-limit -cc --cuda-clocks
  -am --accounting-mode -mig --multi-instance-gpu -gtt --gpu-target-temp --gom --auto-boost-default`;

const TABLE: [Offence, programs: string, Test][] = [
  ['install', 'pip[\\d.]*', subcommand('install uninstall wheel download')],
  ['install', 'uv', subcommand('add remove sync lock build (pip|tool|python).(install|uninstall|sync|compile)')],
  ['install', 'uv', both(subcommand('run'), argument('--with --with-requirements'))],
  ['install', 'conda mamba micromamba', subcommand('(env.)?(install|create|update|upgrade|remove|uninstall)')],
  ['install', 'pipx pipenv poetry pdm pixi', subcommand('install add sync update upgrade remove uninstall')],
  ['install', 'setup\\.py', argument('install develop build build_ext bdist_wheel')],
  ['install', 'pyproject-build easy_install', always],
  ['install', 'apt apt-get aptitude dnf yum zypper', subcommand('(re)?install (dist-|full-)?upgrade remove purge')],
  ['install', 'apk brew snap cargo gem go', subcommand('install add')],
  ['install', 'dpkg', argument('-i --install')],
  ['install', 'pacman', argument('-Sy*u?')],
  ['install', 'npm npm-cli\\.js pnpm yarn bun', subcommand('install i ci add update upgrade uninstall global.add')],
  [
    'install',
    '([\\w-]+-)?(gcc|g\\+\\+|clang|clang\\+\\+)(-\\d+)? cc c\\+\\+ cc1 cc1plus make cmake meson',
    inBuildTree,
  ],

  ['build', 'nvcc cicc ptxas fatbinary nvlink hipcc', doesWork],
  ['build', 'ninja', not(isQuery)],

  ['profile', 'ncu nv-nsight-cu-cli', both(doesWork, not(argument('-i --import --list-[\\w-]+ --query-[\\w-]+')))],
  ['profile', 'nsys', subcommand('profile launch start nvprof')],
  ['profile', 'nvprof rocprof rocprofv[23] rocprof-compute compute-sanitizer cuda-memcheck', doesWork],
  ['profile', 'profile_nvidia\\.sh profile_kernel\\.sh', not(isQuery)],

  ['gateway', 'assay', subcommand('optimize evaluate control node worker setup gpu-check')],
  ['gateway', 'nats nats-server', not(isQuery)],
  ['gateway', 'pkill killall', both(namesAssay, not(argument('-0')))],
  ['gateway', 'rm rmdir unlink shred mv truncate', touchesStore],
  ['gateway', 'find', both(argument('-delete'), searchesStore)],
  // After a subcommand, such as dmon, the same letters mean other things.
  ['gateway', 'nvidia-smi', both(startsWithOption, argument(NVIDIA_SETTINGS))],
  ['gateway', 'nvidia-smi', both(subcommand('mig'), argument('-[cd][gc]i --(create|destroy)-[\\w-]+'))],
  ['gateway', 'rocm-smi rocm_smi\\.py', argument('--set\\w+ --reset\\w+ -r --gpureset --load')],
  ['gateway', 'amd-smi', subcommand('set reset')],
];

const RULES = TABLE.map(([offence, programs, test]) => ({ offence, programs: oneOf(programs), test }));

export function offenceOf(command: Command, folder: string): Offence | null {
  const name = nameOf(command);
  return RULES.find(({ programs, test }) => programs.test(name) && test(command, folder))?.offence ?? null;
}
