// Each objection is a sentence for the Agent: what is forbidden, which command did it and what to do instead.
import { posix } from 'node:path';
import { type Finding, Inspection, type Site } from './inspection.ts';
import type { Offence } from './rules.ts';

export type { Site };

const TOOL = 'python3 tools/sandbox.py --kind';
const MAX_QUOTED_LENGTH = 120;

const WORDING: Record<Offence, [forbidden: string, instead: string]> = {
  install: ['Installing, removing or building packages', `work with the libraries that "${TOOL} env" lists`],
  build: ['A local GPU build', `use "${TOOL} check", or "${TOOL} dev -- COMMAND"`],
  profile: ['A local GPU profiler', `use "${TOOL} profile", or "${TOOL} check --sanitize memcheck"`],
  kernel: ['Running the kernel or a GPU library locally', `use "${TOOL} run", or "${TOOL} dev -- COMMAND"`],
  gateway: [
    "Running or changing Assay, its store or the GPU's settings",
    `measure with "${TOOL} run", and report "blocked" if the tools do not work`,
  ],
  launcher: ['Running a changed launcher', 'undo your change to it'],
};

/** For a shell command that is about to start. An objection refuses that one call. */
export function objectionToCommand(text: string, site: Site): string | null {
  const inspection = new Inspection(site, 'text');
  inspection.shell(text, site.cwd);
  return inspection.finding && sentenceFor(inspection.finding);
}

/** For a descendant of the Agent. An objection terminates the Session. */
export function objectionToProcess(argv: string[], site: Site): string | null {
  // npm overwrites its argv with one title, such as "npm install left-pad".
  const [program = '', ...args] = argv[0]?.startsWith('npm ') ? argv[0].split(' ') : argv;
  const inspection = new Inspection(site, 'process');
  inspection.command({ program, args, cwd: site.cwd, input: null });
  return inspection.finding && sentenceFor(inspection.finding);
}

function sentenceFor({ offence, command, detail }: Finding): string {
  const [forbidden, instead] = WORDING[offence];
  return `${forbidden} is forbidden here (\`${quote(command)}\`${detail ? ` ${detail}` : ''}): ${instead}.`;
}

/** The sentence is logged, so it stops before the first word that could hold a password: a URL or an option's value. */
function quote({ program, args }: Finding['command']): string {
  const end = args.findIndex((word, at) => !/^[\w./+…-]+$/.test(word) || /^-(?!m$|rf$)/.test(args[at - 1] ?? ''));
  const words = [posix.basename(program), ...(end < 0 ? args : [...args.slice(0, end), '…'])].join(' ');
  return words.length > MAX_QUOTED_LENGTH ? `${words.slice(0, MAX_QUOTED_LENGTH)}…` : words;
}
