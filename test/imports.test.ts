import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, normalize } from 'node:path';
import { expect, test } from 'vitest';

/** Imports run down this list. */
const LAYERS = [
  'cli',
  'web',
  'profile',
  'actors',
  'machines',
  'tools',
  'kernel',
  'device',
  'harness',
  'wiki',
  'agent',
  'bus',
  'system',
];
const IMPURE =
  /\b(Date\.now|new Date|performance\.now|Math\.random|randomHex|newRecordId|setTimeout|setInterval|process\.|async |await )/;

const files = readdirSync('src', { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.ts'));
const sourceOf = (file: string) => readFileSync(join('src', file), 'utf8');
const layerOf = (file: string) => file.split('/')[0];

const imports = files.flatMap((file) =>
  [...sourceOf(file).matchAll(/^(?:import|export) (type )?(?:[^;']*? from )?'([^']+)'|\bimport\('([^']+)'\)/gm)].map(
    (match) => {
      const name = match[2] ?? match[3];
      const target = name.startsWith('.') && name.endsWith('.ts') ? normalize(join(dirname(file), name)) : null;
      return { file, name, target, isType: Boolean(match[1]) };
    },
  ),
);
const between = imports.filter(({ target }) => target);
const list = (found: typeof imports) => found.map(({ file, name }) => `${file} imports ${name}`);

function reachable(from: string, seen = new Set<string>()) {
  for (const { file, target, isType } of between) {
    if (file === from && !isType && !seen.has(target)) reachable(target, seen.add(target));
  }
  return seen;
}

test('the imports are found', () => {
  expect(list(imports)).toEqual(
    expect.arrayContaining(['cli/program.ts imports ./optimize.ts', 'bus/link.ts imports @nats-io/jetstream']),
  );
});

test('every file is in a layer, and imports only from its own and those below', () => {
  expect(files.filter((file) => !LAYERS.includes(layerOf(file)))).toEqual([]);
  expect(
    list(between.filter(({ file, target }) => LAYERS.indexOf(layerOf(target)) < LAYERS.indexOf(layerOf(file)))),
  ).toEqual([]);
});

test('no file imports itself, however indirectly', () => {
  expect(files.filter((file) => reachable(file).has(file))).toEqual([]);
});

test('kernel/ and harness/ never import each other', () => {
  const halves = ({ file, target }) => [layerOf(file), layerOf(target)].sort().join();
  expect(list(between.filter((found) => halves(found) === 'harness,kernel'))).toEqual([]);
});

test('only bus/ imports NATS, and the layers under actors/ see no more of it than the store and pure types', () => {
  expect(list(imports.filter(({ file, name }) => name.startsWith('@nats-io') && layerOf(file) !== 'bus'))).toEqual([]);
  const isUnderActors = (file: string) =>
    LAYERS.slice(LAYERS.indexOf('machines'), LAYERS.indexOf('bus')).includes(layerOf(file));
  const toBus = between.filter(({ file, target }) => isUnderActors(file) && layerOf(target) === 'bus');
  expect(list(toBus.filter(({ target }) => !/\/(store|address|work-events)\.ts$/.test(target)))).toEqual([]);
});

test('machines have no I/O, clock or randomness, even through what they import', () => {
  const machines = files.filter((file) => layerOf(file) === 'machines');
  expect(machines.filter((file) => IMPURE.test(sourceOf(file)))).toEqual([]);
  const used = new Set(machines.flatMap((file) => [file, ...reachable(file)]));
  const outside = imports.filter(({ file, target, isType }) => used.has(file) && !target && !isType);
  expect(list(outside.filter(({ name }) => !['xstate', 'zod', 'node:crypto'].includes(name)))).toEqual([]);
});

test('every machine has a test that requires all of its transitions to be taken', () => {
  const tests = readdirSync('test/machines', { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.ts'))
    .map((file) => readFileSync(join('test/machines', file), 'utf8'));
  const machines = files.filter((file) => sourceOf(file).includes('.createMachine('));
  expect(tests.filter((text) => text.includes('expect(untakenTransitions(')).length).toBe(machines.length);
});
