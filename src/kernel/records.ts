import type { Store } from '../bus/store.ts';
import { InputError } from '../system/errors.ts';
import type { KernelShelf } from './referee/job.ts';
import type { Measurement } from './referee/referee.ts';
import type { Envelope } from './results.ts';

/** `version` is the Agent's label. */
export type GatewayRecord = Measurement & { format: 1; at: number; envelope: { version?: string } };

export type RecordSummary = {
  gateway_record_id: string;
  operation: Envelope['operation'];
  status: Envelope['status'];
  /** Null unless the output was judged, which an inspection never does. That has `ok`. */
  correct: boolean | null;
  ok?: boolean;
  version?: string;
  baseline_kernel_id: string | null;
  recorded_at: string;
};

/** From a passing evaluation on the problem's own inputs and all of its shapes. */
export type Timing = { kernel_id: string; gateway_record_id: string; latency_us_by_shape: Record<string, number> };

type IndexEntry = { format: 1; summary: RecordSummary; timing: Timing | null };

/** A campaign's kernels and measurements. Both are written once. */
export class Records implements KernelShelf {
  constructor(
    private readonly store: Store,
    private readonly run: string,
  ) {}

  async addKernel(source: Uint8Array): Promise<string> {
    return `kernel-${await this.store.putBlob(source)}`;
  }

  async readKernel(id: string): Promise<Uint8Array> {
    const source = await this.store.getBlob(id.replace('kernel-', ''));
    if (!source) throw new InputError(`there is no kernel ${id}`);
    return source;
  }

  /** If two attempts at one job both finish, the first is the record. Returns the one that stands. */
  async save({ envelope, evidence }: Measurement, label?: string): Promise<GatewayRecord> {
    const record = await this.store.create<GatewayRecord>(`${this.run}.records.${envelope.gateway_record_id}`, {
      format: 1,
      at: Date.now(),
      envelope: { ...envelope, ...(label && { version: label }) },
      evidence,
    });
    await this.index(record);
    return record;
  }

  /** Lists a record under its kernel, and a search also under its winner. Safe to repeat. */
  async index(record: GatewayRecord): Promise<void> {
    const { envelope } = record;
    const entry: IndexEntry = { format: 1, summary: summaryOf(record), timing: timingOf(envelope) };
    const winner = 'best' in envelope.result ? envelope.result.best?.kernel_id : undefined;
    for (const kernel of new Set([envelope.kernel_id, winner])) {
      if (kernel) await this.store.create(`${this.run}.kernels.${kernel}.${envelope.gateway_record_id}`, entry);
    }
  }

  find(id: string): Promise<GatewayRecord | null> {
    return this.store.get(`${this.run}.records.${id}`);
  }

  async require(id: string): Promise<GatewayRecord> {
    const record = await this.find(id);
    if (!record) throw new InputError(`there is no record ${id}`);
    return record;
  }

  async listFor(kernel: string): Promise<RecordSummary[]> {
    const entries = await this.store.list<IndexEntry>(`${this.run}.kernels.${kernel}`);
    return entries.map(({ summary }) => summary);
  }

  async listTimings(): Promise<Timing[]> {
    return (await this.store.list<IndexEntry>(`${this.run}.kernels`)).flatMap(({ timing }) => timing ?? []);
  }
}

function summaryOf({ envelope, at }: GatewayRecord): RecordSummary {
  const { gateway_record_id, operation, status, result, version, baseline_kernel_id = null } = envelope;
  return {
    gateway_record_id,
    operation,
    status,
    ...('ok' in result ? { correct: null, ok: result.ok } : { correct: result.correct }),
    ...(version && { version }),
    baseline_kernel_id,
    recorded_at: new Date(at).toISOString(),
  };
}

function timingOf(envelope: Envelope): Timing | null {
  if (envelope.operation !== 'evaluate' || envelope.status !== 'completed') return null;
  const { kernel_id = '', gateway_record_id, result } = envelope;
  const counts = result.correct && result.mode === 'full' && result.input_scope === 'contract';
  return counts ? { kernel_id, gateway_record_id, latency_us_by_shape: result.latency_us_by_shape } : null;
}
