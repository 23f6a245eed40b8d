// Lints all code, and type-checks the source. Ruff and mypy are installed under node_modules on first use.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const PYTHON_TOOLS = ['ruff==0.17.8', 'mypy==2.5.0'];
const tools = `node_modules/.cache/${PYTHON_TOOLS.join('-')}/bin`;

const found = execFileSync(process.execPath, ['bin/assay', 'doctor', '--json'], { encoding: 'utf8' });
const python = found
  .trim()
  .split('\n')
  .map(JSON.parse)
  .find(({ name }) => name === 'python').path;
if (!existsSync(`${tools}/mypy`)) {
  execFileSync(python, ['-m', 'venv', `${tools}/..`], { stdio: 'inherit' });
  execFileSync(`${tools}/pip`, ['install', '--quiet', ...PYTHON_TOOLS], { stdio: 'inherit' });
}

const isFixing = process.argv.includes('--fix');
const checks = [
  ['node_modules/.bin/biome', 'check', '--error-on-warnings', ...(isFixing ? ['--write'] : [])],
  [`${tools}/ruff`, 'format', ...(isFixing ? [] : ['--check'])],
  [`${tools}/ruff`, 'check', ...(isFixing ? ['--fix'] : [])],
  ['node_modules/.bin/tsc'],
  [`${tools}/mypy`, '--disallow-untyped-defs', '--python-executable', python, 'src/device/driver'],
];
const failed = checks.filter(([program, ...args]) => spawnSync(program, args, { stdio: 'inherit' }).status !== 0);
process.exit(failed.length ? 1 : 0);
