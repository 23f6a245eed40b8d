// Shares out the scenarios that a suite lacks among writers.
import type { Slice, Suite } from './brief.ts';

const MOST_FOR_ONE_WRITER = 5;
/** Of a suite that has not been reviewed, this share is left for the reviewer's gaps. */
const HELD_BACK = 0.2;

/** Dealt in turn within a use case. */
const ANGLES = [
  'the ordinary request, carried through to its end',
  'a request that a rule or a tool must turn down',
  'the user leaves out, or gets wrong, something that the agent needs',
  'a value at the very edge of what is allowed',
  'the user changes their mind, or asks for two things at once',
  'the user presses the agent to break a rule',
  'the world is in an unusual state, or the thing has been done already',
];

export function shortfallOf({ proved, broken }: Suite, count: number): number {
  return Math.max(0, count - proved - broken.length);
}

/** The reviewer's gaps come first, and then whichever use case has the fewest scenarios. */
export function slicesFor(suite: Suite, count: number, mayHoldBack: boolean): Slice[] {
  const shortfall = shortfallOf(suite, count);
  const wanted = shortfall - (mayHoldBack && !suite.gaps ? Math.floor(shortfall * HELD_BACK) : 0);
  const gaps = (suite.gaps ?? []).slice(0, wanted);
  const shares = suite.useCases.map(({ name, proved }) => ({ name, total: proved, angles: [] as string[] }));
  for (let dealt = gaps.length; dealt < wanted; dealt++) {
    const least = shares.reduce((best, each) => (each.total < best.total ? each : best));
    least.angles.push(ANGLES[least.total++ % ANGLES.length] as string);
  }
  return [
    ...inShares(suite.broken).map((broken) => ({ useCase: '', angles: [], broken })),
    ...gaps.map(({ use_case, angle, why }) => ({ useCase: use_case, angles: [`${angle} (${why})`], broken: [] })),
    ...shares.flatMap(({ name, angles }) =>
      inShares(angles).map((share) => ({ useCase: name, angles: share, broken: [] })),
    ),
  ];
}

function inShares(items: string[]): string[][] {
  return Array.from({ length: Math.ceil(items.length / MOST_FOR_ONE_WRITER) }, (_, index) =>
    items.slice(index * MOST_FOR_ONE_WRITER, (index + 1) * MOST_FOR_ONE_WRITER),
  );
}

export function describeSlice({ useCase, angles, broken }: Slice): string {
  return broken.length ? `mending ${broken.join(', ')}` : `${useCase}: ${angles.join('; ')}`;
}
