// What a schema cannot say about world.json.
import { statSync } from 'node:fs';
import { isAbsolute, join, normalize } from 'node:path';
import { InputError } from '../../system/errors.ts';
import type { Program, StorePlan, WorldPlan } from '../bundle/world-plan.ts';
import { requireKnown } from './placeholders.ts';

/** By where each stands in world.json. */
export function programsOf({ agent, services }: WorldPlan): [string, Program][] {
  return [
    ...Object.entries(services).map(([name, program]): [string, Program] => [`services.${name}`, program]),
    ['agent', agent],
  ];
}

/** With the stand-ins' state. */
export function storesOf({ stores, stand_ins }: WorldPlan): Record<string, StorePlan> {
  const states = Object.entries(stand_ins).map(([name, { state }]) => [
    name,
    { kind: 'in_process', files: state ? [state] : [], ignore: [] },
  ]);
  return { ...stores, ...Object.fromEntries(states) };
}

export function requireSound(plan: WorldPlan, bundleFolder: string): void {
  const known = [
    ...['PORT', 'MODEL_URL', 'DATA', 'FILES'],
    ...Object.keys(storesOf(plan)).map((name) => `STORE:${name}`),
    ...Object.keys({ ...plan.services, ...plan.stand_ins }).map((name) => `URL:${name}`),
  ];
  requireKnown(plan.build, ['FILES'], 'world.json: build');
  const ports = new Map<number, string>();
  for (const [where, { command, env, cwd, port }] of programsOf(plan)) {
    requireKnown([...command, ...Object.values(env)], known, `world.json: ${where}`);
    requireInside(cwd, `${where}.cwd`);
    if (port && ports.has(port))
      throw new InputError(`world.json: ${ports.get(port)} and ${where} both have port ${port}`);
    if (port) ports.set(port, where);
  }
  for (const [name, { path }] of Object.entries(plan.stores)) requireInside(path ?? '.', `stores.${name}.path`);
  for (const [name, { module }] of Object.entries(plan.stand_ins)) {
    if (Object.hasOwn({ ...plan.stores, ...plan.services }, name))
      throw new InputError(`world.json: stand_ins.${name} has the name of a store or service`);
    if (!statSync(join(bundleFolder, module), { throwIfNoEntry: false })?.isFile())
      throw new InputError(`world.json: stand_ins.${name}.module: there is no file ${module}`);
  }
}

function requireInside(path: string, where: string): void {
  if (isAbsolute(path) || normalize(path).split('/')[0] === '..')
    throw new InputError(`world.json: ${where}: ${path} must be a relative path within the repository`);
}
