import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { onTestFinished } from 'vitest';
import { packagePath } from '../../src/system/paths.ts';
import { tempFolder, writeFiles } from './folders.ts';
import { PROBLEM, TUNABLE } from './problems.ts';
import { processesUsing } from './processes.ts';
import { bubblewrap, natsServer, python } from './programs.ts';

export const TUNER = ['optimize', '--op-dir', 'double', '--agent-cli', 'tuner', '--initial-kernel', 'start.py'];

/** A user's machine in a folder. The environment is built from nothing, so no real credential can reach a command. */
export class Sandbox {
  readonly root = tempFolder({ 'start.py': TUNABLE });
  readonly campaign = join(this.root, 'kernel_opt_double_cpu');
  readonly env: Record<string, string> = {
    PATH: [
      dirname(python),
      dirname(natsServer),
      dirname(bubblewrap ?? '/bin/bwrap'),
      dirname(process.execPath),
      '/usr/bin',
      '/bin',
    ].join(':'),
    HOME: join(this.root, 'home'),
    TMPDIR: join(this.root, 'tmp'),
    LANG: 'C.UTF-8',
    CUDA_VISIBLE_DEVICES: '',
  };

  constructor(files: Record<string, string> = {}) {
    for (const folder of ['home', 'tmp']) mkdirSync(join(this.root, folder));
    writeFiles(join(this.root, 'double'), PROBLEM);
    writeFiles(this.root, files);
  }

  assay(...args: string[]) {
    const options = { cwd: this.root, env: this.env, extendEnv: false, reject: false, stdin: 'ignore' } as const;
    const command = execa(process.execPath, [packagePath('bin/assay'), ...args], options);
    onTestFinished(() => void command.kill('SIGKILL'));
    return command;
  }

  /** Starts a command and keeps what it has said so far. */
  start(...args: string[]) {
    const running = { command: this.assay(...args), stderr: '' };
    running.command.stderr.on('data', (text) => {
      running.stderr += text;
    });
    return running;
  }

  async json(...args: string[]) {
    const result = await this.assay(...args, '--json');
    const lines = result.stdout ? result.stdout.split('\n').map((line) => JSON.parse(line)) : [];
    return { exitCode: result.exitCode, stderr: result.stderr, lines, last: lines.at(-1) };
  }

  git(...args: string[]) {
    return execFileSync('git', ['-C', this.campaign, ...args], { encoding: 'utf8' }).trim();
  }

  versions() {
    return this.git('log', '--reverse', '--format=%s').match(/^v\d+/gm);
  }

  processes() {
    return processesUsing(this.root);
  }
}
