import fc from 'fast-check';
import { expect, test } from 'vitest';
import { applySetting, countSettings, findTunables, sampleSettings } from '../../src/kernel/tunables.ts';
import { seeded } from '../support/random.ts';

test.each([
  ['TILE = 8  # tune: 4, 8, 16', '8', ['8', '4', '16']],
  ['\uFEFFTILE=8#tune:[4,16,]\r\n', '8', ['8', '4', '16']],
  ['TILE: float = 1.0  # tune: 1e-3, -2.5 ', '1.0', ['1.0', '1e-3', '-2.5']],
  [`TILE = "-O2"  # tune: "-O3 -Wl,-z,now", '$&'`, '"-O2"', ['"-O2"', '"-O3 -Wl,-z,now"', "'$&'"]],
  ['TILE = True  # tune: True, False, None', 'True', ['True', 'False', 'None']],
])('reads %j', (source, current, choices) => {
  expect(findTunables(source)).toEqual([{ name: 'TILE', current, choices }]);
});

test.each([
  '  TILE = 8  # tune: 4',
  'TILE = 2 * 4  # tune: 4',
  'TILE = 8  # tune: four',
  'TILE = 8  # tune:',
  'TILE = 8  # tune: 4 16',
])('names the line of %j, where ignoring it would leave a parameter untuned', (line) => {
  expect(() => findTunables(`import torch\n${line}\n`)).toThrow('line 2');
});

test('a declaration that is commented out is none, and a double one is refused', () => {
  expect(findTunables('# TILE = 8  # tune: 4\n')).toEqual([]);
  expect(() => findTunables('A = 1  # tune: 2\nA = 1  # tune: 3')).toThrow('twice');
});

test('samples are distinct, begin with the current setting, and change nothing but their values', () => {
  const literal = fc.oneof(
    fc.integer().map(String),
    fc.stringMatching(/^[a-z$&,#= -]{0,6}$/).map((text) => `"${text}"`),
  );
  const kernels = fc.array(fc.uniqueArray(literal, { minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 4 });
  const property = fc.property(
    kernels,
    fc.constantFrom('\n', '\r\n'),
    fc.integer({ min: 1, max: 20 }),
    (lists, newline, limit) => {
      const source = lists
        .map((list, index) => `P${index} = ${list[0]}  # tune: ${list.join(', ')}${newline}é = 1`)
        .join(newline);
      const tunables = findTunables(source);
      const random = seeded(source);
      const settings = sampleSettings(tunables, limit, (count) => Math.floor(count * random()));
      const variants = settings.map((setting) => applySetting(source, setting));
      expect([variants[0], new Set(variants).size]).toEqual([source, Math.min(limit, countSettings(tunables))]);
      for (const [index, variant] of variants.entries()) {
        expect(findTunables(variant).map(({ current }) => current)).toEqual(Object.values(settings[index]));
        expect(applySetting(variant, settings[0])).toBe(source);
      }
    },
  );
  fc.assert(property, { seed: 1 });
});
