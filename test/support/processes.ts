import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

function read(attempt: () => string) {
  try {
    return attempt();
  } catch {
    return '';
  }
}

/** Every process whose arguments, environment or working folder mention `folder`. */
export function processesUsing(folder: string) {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name) && Number(name) !== process.pid)
    .map((pid) => ({
      pid: Number(pid),
      command: read(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8')).replaceAll('\0', ' '),
      rest: read(() => readFileSync(`/proc/${pid}/environ`, 'utf8')) + read(() => readlinkSync(`/proc/${pid}/cwd`)),
    }))
    .filter(({ command, rest }) => (command + rest).includes(folder))
    .map(({ pid, command }) => ({ pid, command }));
}

export function isAlive(pid: number) {
  return read(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8')) !== '';
}
