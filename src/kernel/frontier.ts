import type { Timing } from './records.ts';

type Best = { kernel_id: string; gateway_record_id: string; latency_us: number };

export type Frontier = {
  best_by_shape: Record<string, Best>;
  /** The distinct winners. */
  kernel_ids: string[];
  shape_count: number;
  evaluation_count: number;
};

/** The lowest time on each shape. A tie goes to the lower kernel id, and then the lower record id. */
export function frontierOf(timings: Timing[]): Frontier {
  const order = ({ kernel_id, gateway_record_id }: Timing): string => kernel_id + gateway_record_id;
  const best = new Map<string, Best>();
  for (const { latency_us_by_shape, ...ids } of timings.toSorted((a, b) => (order(a) < order(b) ? -1 : 1))) {
    for (const [shape, latency_us] of Object.entries(latency_us_by_shape)) {
      if (latency_us < (best.get(shape)?.latency_us ?? Infinity)) best.set(shape, { ...ids, latency_us });
    }
  }
  return {
    best_by_shape: Object.fromEntries(best),
    kernel_ids: [...new Set([...best.values()].map(({ kernel_id }) => kernel_id))].sort(),
    shape_count: best.size,
    evaluation_count: timings.length,
  };
}
