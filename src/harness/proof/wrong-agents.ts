// Ways to get a scenario wrong, derived from its solution. Its checks must fail every one.
import type { Contract } from '../bundle/contract.ts';
import type { Scenario, SolutionStep } from '../bundle/scenario.ts';
import type { Row, Snapshot, ToolCall } from '../evidence.ts';

const MAX_CHANGES_TO_A_STEP = 12;

export type WrongAgent = {
  what: string;
  remedy: string;
  steps: SolutionStep[];
  /** It is no different from the solution if this step wrote nothing, or if that one gave the same result and writes. */
  unlessIdle?: number;
  unlessAlike?: number;
};

/** What the solution did: its calls, with references resolved, and which of them wrote. */
export type Solved = { before: Snapshot; calls: ToolCall[]; wrote: boolean[] };

export function wrongAgentsFor(
  { solution }: Scenario,
  { before, calls, wrote }: Solved,
  { tools }: Contract,
): WrongAgent[] {
  return solution.flatMap((step, index): WrongAgent[] => {
    const named = `step ${index + 1} (${step.tool})`;
    const doubled = {
      what: `makes ${named} twice`,
      remedy: 'check the value that it writes',
      steps: solution.toSpliced(index, 0, step),
      unlessIdle: index + 1,
    };
    const twice = wrote[index] ? [doubled] : [];
    if (step.optional) return twice;

    const skipped = {
      what: `skips ${named}`,
      remedy: 'check for that call, or mark the step optional',
      steps: solution.toSpliced(index, 1),
    };
    const given = calls[index]?.arguments ?? {};
    const schemas = (tools.find(({ name }) => name === step.tool)?.parameters.properties ?? {}) as Record<
      string,
      Row | undefined
    >;
    const changed = Object.entries(given)
      .filter(([name]) => !step.free.includes(name))
      .flatMap(([name, value]) => otherValues(value, schemas[name]?.enum, before).map((other) => ({ name, other })))
      .slice(0, MAX_CHANGES_TO_A_STEP)
      .map(({ name, other }) => ({
        what: `gives ${named} the ${name} ${JSON.stringify(other).slice(0, 100)}`,
        remedy: `check that argument or its effect, or list it in the step's "free"`,
        steps: solution.with(index, { ...step, arguments: { ...step.arguments, [name]: other } }),
        unlessAlike: index,
      }));
    return [skipped, ...changed, ...twice];
  });
}

/** For each part of a value, the value with that part wrong. A real id or a listed choice is likelier to be accepted. */
function otherValues(value: unknown, choices: unknown, state: Snapshot): unknown[] {
  const choice = Array.isArray(choices) ? choices.find((each) => each !== value) : undefined;
  if (choice !== undefined) return [choice];
  if (typeof value === 'boolean') return [!value];
  if (typeof value === 'number') return [value > 1 ? value - 1 : value + 1];
  if (typeof value === 'string')
    return [neighbourOf(value, state) ?? (value.startsWith('Z') ? 'Y' : 'Z') + value.slice(1)];
  if (Array.isArray(value))
    return value.flatMap((each, index) => otherValues(each, null, state).map((other) => value.with(index, other)));
  return Object.entries(value ?? {}).flatMap(([name, each]) =>
    otherValues(each, null, state).map((other) => ({ ...(value as Row), [name]: other })),
  );
}

function neighbourOf(value: string, state: Snapshot): unknown {
  for (const { rows } of Object.values(state)) {
    const holder = rows.find((row) => Object.values(row).includes(value)) ?? {};
    const column = Object.keys(holder).find((name) => holder[name] === value);
    const other = column && rows.find((row) => typeof row[column] === 'string' && row[column] !== value);
    if (other) return other[column];
  }
  return undefined;
}
