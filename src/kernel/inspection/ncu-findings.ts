// What Nsight Compute's metrics say is wrong with a kernel. A metric that is missing is NaN, so its rule cannot fire.
import type { ProfileFinding } from './tasks.ts';

const ELAPSED = 'avg.pct_of_peak_sustained_elapsed';
const ACTIVE = 'avg.pct_of_peak_sustained_active';
const stall = (reason: string): string => `smsp__average_warps_issue_stalled_${reason}_per_issue_active.ratio`;

export const METRICS = {
  compute: `sm__throughput.${ELAPSED}`,
  memory: `gpu__compute_memory_throughput.${ELAPSED}`,
  dram: `gpu__dram_throughput.${ELAPSED}`,
  dramReads: 'dram__bytes_read.sum.pct_of_peak_sustained_elapsed',
  occupancy: `sm__warps_active.${ACTIVE}`,
  possibleOccupancy: 'sm__maximum_warps_per_active_cycle_pct',
  waves: 'launch__waves_per_multiprocessor',
  blocks: 'launch__grid_size',
  multiprocessors: 'device__attribute_multiprocessor_count',
  registers: 'launch__registers_per_thread',
  loadSectors: 'l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum',
  loadRequests: 'l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum',
  storedPerSector: 'smsp__sass_average_data_bytes_per_sector_mem_global_op_st.ratio',
  wastedSectors: 'derived__memory_l2_theoretical_sectors_global_excessive',
  conflicts: 'derived__memory_l1_wavefronts_shared_excessive',
  atomics: 'l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum',
  reductions: 'l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum',
  localLoads: 'smsp__sass_inst_executed_op_local_ld.sum',
  localStores: 'smsp__sass_inst_executed_op_local_st.sum',
  fma: `sm__inst_executed_pipe_fma.${ACTIVE}`,
  tensor: `sm__pipe_tensor_cycles_active.${ELAPSED}`,
  fp64: `sm__pipe_fp64_cycles_active.${ACTIVE}`,
  activeThreads: 'smsp__thread_inst_executed_per_inst_executed.ratio',
  longScoreboard: stall('long_scoreboard'),
  shortScoreboard: stall('short_scoreboard'),
  throttle: stall('lg_throttle'),
  barrier: stall('barrier'),
};

type Readings = Record<keyof typeof METRICS, number>;
type Rule = [finding: string, confidence: ProfileFinding['confidence'], holds: (readings: Readings) => boolean];

/** By symptom. Of the rules for one finding, the first that holds counts. */
const RULES: Record<string, Rule[]> = {
  'low-sm-utilization': [
    ['small grid', 'high', ({ waves }) => waves < 0.5],
    ['small grid', 'medium', ({ blocks, multiprocessors }) => blocks < multiprocessors],
    ['low occupancy', 'medium', (r) => r.possibleOccupancy > 50 && r.occupancy < r.possibleOccupancy / 2],
  ],
  'tail-effect': [['tail effect', 'medium', ({ waves }) => waves > 1 && 1 - waves / Math.ceil(waves) > 0.15]],
  'memory-bound': [
    // Loads wider than four bytes ask for up to 16 sectors at once, and may waste none of them.
    ['uncoalesced loads', 'high', (r) => r.loadSectors / r.loadRequests > 5 && r.wastedSectors !== 0],
    ['sparse writes', 'medium', ({ storedPerSector }) => storedPerSector > 0 && storedPerSector < 16],
    ['latency-bound', 'high', ({ longScoreboard, dramReads }) => longScoreboard > 3 && dramReads < 10],
    ['latency-bound', 'medium', ({ longScoreboard }) => longScoreboard > 3],
    ['bank conflicts', 'low', ({ shortScoreboard, conflicts }) => shortScoreboard > 2 && conflicts !== 0],
  ],
  'compute-bound': [
    ['no tensor cores', 'high', ({ fma, tensor }) => fma > 50 && !(tensor >= 1)],
    [
      'atomic contention',
      'low',
      ({ atomics, reductions, throttle }) => (atomics > 0 || reductions > 0) && throttle > 1,
    ],
    ['stray FP64', 'medium', ({ fp64 }) => fp64 > 1],
    ['divergence', 'medium', ({ activeThreads }) => activeThreads < 24],
  ],
  'pipeline-stalls': [
    ['barrier overhead', 'medium', ({ barrier }) => barrier > 2],
    ['pipeline bubbles', 'medium', ({ longScoreboard, dramReads }) => longScoreboard > 2 && dramReads > 30],
  ],
  'register-pressure': [
    ['register spill', 'high', ({ localLoads, localStores }) => localLoads > 0 || localStores > 0],
    ['register spill', 'medium', ({ registers }) => registers > 128],
  ],
};

/** Counts only when nothing more particular was found about memory. */
const OVERALL: Rule = ['memory-bound', 'medium', ({ memory, compute }) => memory > 30 && memory > 1.5 * compute];

const SUREST_FIRST = ['high', 'medium', 'low'];

export function classify(metrics: Record<string, number>): ProfileFinding[] {
  const findings = Object.entries(RULES)
    .flatMap(([symptom, rules]) => rules.flatMap((rule) => apply(rule, symptom, metrics)))
    .filter(({ finding }, at, all) => all.findIndex((other) => other.finding === finding) === at);
  if (!findings.some(({ symptom }) => symptom === 'memory-bound'))
    findings.push(...apply(OVERALL, 'memory-bound', metrics));
  return findings.sort((a, b) => SUREST_FIRST.indexOf(a.confidence) - SUREST_FIRST.indexOf(b.confidence));
}

/** The evidence is whatever the rule read. */
function apply([finding, confidence, holds]: Rule, symptom: string, metrics: Record<string, number>): ProfileFinding[] {
  const evidence = new Set<string>();
  const readings = new Proxy({} as Readings, {
    get(_, key: keyof Readings): number {
      const value = metrics[METRICS[key]];
      if (value !== undefined) evidence.add(`${METRICS[key]} = ${value}`);
      return value ?? NaN;
    },
  });
  return holds(readings) ? [{ finding, confidence, symptom, evidence: [...evidence].join('; ') }] : [];
}
