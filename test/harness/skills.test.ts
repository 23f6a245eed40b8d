import { describe, expect, test } from 'vitest';
import { bodyOf, catalogueFor } from '../../src/harness/authoring/references.ts';
import { TOOLS } from '../../src/tools/stages/toolbox.ts';

const LIKE_A_TOOL = /^((submit|read|list|search|inspect|try|check|ask|save|add)_\w+|refuse)$/;
const LIKE_A_REFERENCE = /^(formats\/.*|[a-z]+(-[a-z]+)+)$/;
const OTHER_NAMES = ['not-a-key', 'text-delta'];

describe.each(Object.keys(TOOLS))('what the %s stage is told', async (role) => {
  const catalogue = await catalogueFor(role);
  const own = catalogue.filter(({ path }) => path.startsWith('skills/'));
  const paths = ['skills/harness/method.md', `skills/harness/${role}/SKILL.md`, ...own.map(({ path }) => path)];
  const text = (await Promise.all(paths.map((path) => bodyOf(path)))).join('\n');
  const names = [...text.replace(/```.*?```/gs, '').matchAll(/`(.+?)`/g)].map(([, name]) => name);

  test('names only tools that it has, and each way to finish', () => {
    const tools = Object.keys(TOOLS[role]);
    expect(tools).toEqual(expect.arrayContaining(names.filter((name) => LIKE_A_TOOL.test(name))));
    expect(names).toEqual(expect.arrayContaining(tools.filter((tool) => /^submit_|^refuse$/.test(tool))));
  });

  test('names only references that it can read', () => {
    const known = ['formats/', ...OTHER_NAMES, ...catalogue.map(({ name }) => name)];
    expect(names.filter((name) => LIKE_A_REFERENCE.test(name) && !known.includes(name))).toEqual([]);
  });

  test('names only headings that its formats have', async () => {
    const missing = [];
    for (const [, quoted, page] of text.matchAll(/((?:"[^"\n]+"(?: and )?)+) in `formats\/(\w+)`/g)) {
      const manual = await bodyOf(`docs/harness/${page}.md`);
      missing.push(...quoted.match(/".+?"/g).filter((title) => !manual.includes(`# ${JSON.parse(title)}\n`)));
    }
    expect(missing).toEqual([]);
  });

  test.each(own)('$name opens with when to choose it, and when not', async ({ description, path }) => {
    expect(description).toContain('Not for');
    expect(await bodyOf(path)).toMatch(/^Choose this .* It is not /);
  });
});
