// Times the contestants by turns on a prepared workload, and prints the figures as JSON.
import { join } from 'node:path';
import { median } from '../../src/kernel/statistics.ts';
import { dismissGuardian } from '../../src/system/guardian.ts';
import type { Figure } from '../figure.ts';
import { assay, type Contestant, type Lap, peers, peersFolder } from './contestants.ts';
import { serveModel } from './model-server.ts';
import { COPIES } from './workload.ts';

const TURNS = 3;
const [workload = '', count] = [process.argv[2], Number(process.argv[3])];
const model = await serveModel();

/** Each entry must pass this many scenarios, with this many requests to the model. */
type Entry = Contestant & { scenarios: number; requests: number };
type Result = { name: string; concurrency: number; ms: number; peakBytes: number; scenarios: number };

async function lapOf({ name, run, scenarios, requests }: Entry, concurrency: number): Promise<Lap> {
  model.requests = 0;
  const lap = await run(concurrency);
  if (lap.passed === scenarios && model.requests === requests) return lap;
  throw new Error(`${name} passed ${lap.passed} of ${scenarios}, with ${model.requests} of ${requests} model requests`);
}

/** The median lap of each entry, at the concurrency that suits it best. */
async function race(entries: Entry[]): Promise<Result[]> {
  const lanes = entries.flatMap((entry) =>
    entry.concurrencies.map((concurrency) => ({ entry, concurrency, laps: [] as Lap[] })),
  );
  for (let turn = 0; turn < TURNS; turn++)
    for (const { entry, concurrency, laps } of lanes) laps.push(await lapOf(entry, concurrency));
  const results = lanes.map(({ entry: { name, scenarios }, concurrency, laps }) => {
    const [ms, peakBytes] = [median(laps.map((lap) => lap.ms)), median(laps.map((lap) => lap.peakBytes))];
    return { name, scenarios, concurrency, ms, peakBytes };
  });
  return entries.map(({ name }) =>
    results.filter((result) => result.name === name).reduce((best, next) => (next.ms < best.ms ? next : best)),
  );
}

function rateOf({ name, scenarios, concurrency, ms, peakBytes }: Result): Figure {
  return {
    what: `${name}: ${scenarios} scenarios, ${concurrency} at once`,
    measured: `${((scenarios * 60_000) / ms).toFixed(0)} a minute, ${(ms / 1_000).toFixed(1)} s, ${(peakBytes / 2 ** 20).toFixed(0)} MiB`,
  };
}

const [small, large] = [join(workload, 'small'), join(workload, 'large')];
await assay('Assay', small, ['--record', 'all'], model).run(2);
const same = { scenarios: count, requests: model.requests };
const [live, replay, ...others] = (await race([
  { ...assay('Assay', small, ['--live'], model), ...same },
  { ...assay('Assay, replaying', small, [], model), ...same, requests: 0 },
  ...(peersFolder ? peers(peersFolder, workload, model) : []).map((peer) => ({ ...peer, ...same })),
])) as [Result, Result, ...Result[]];
const more = { scenarios: COPIES * count, requests: COPIES * same.requests, concurrencies: [live.concurrency] };
const [long] = (await race([{ ...assay('Assay', large, ['--live'], model), ...more }])) as [Result];

const lead = `${(Math.min(...others.slice(1).map(({ ms }) => ms)) / live.ms).toFixed(1)}x`;
const figures: Figure[] = [
  ...[...others, live, replay, long].map(rateOf),
  {
    what: 'Assay against the faster peer',
    measured: peersFolder ? lead : 'skipped: set SCENARIO_PEERS to a folder with both installed',
    aim: '2x',
  },
  {
    what: `${long.scenarios} scenarios against ${count}`,
    measured: `${(long.ms / live.ms).toFixed(1)}x the time, ${(long.peakBytes / live.peakBytes).toFixed(2)}x the memory`,
    aim: `${COPIES}x at most, in level memory`,
  },
];
console.log(JSON.stringify(figures));
model.close();
await dismissGuardian();
