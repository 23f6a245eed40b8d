import type { Store } from '../bus/store.ts';
import { InputError } from '../system/errors.ts';
import type { KernelShelf } from './referee/job.ts';
import type { Measurement } from './referee/referee.ts';
import type { Envelope } from './results.ts';

export type GatewayRecord = Measurement & { format: 1; at: number };

export type RecordSummary = {
  gateway_record_id: string;
  operation: Envelope['operation'];
  correct: boolean | null;
  baseline_kernel_id: string | null;
  recorded_at: string;
};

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
  async save(measurement: Measurement): Promise<GatewayRecord> {
    const key = `${this.run}.records.${measurement.envelope.gateway_record_id}`;
    const record = await this.store.create<GatewayRecord>(key, { format: 1, at: Date.now(), ...measurement });
    await this.index(record);
    return record;
  }

  /** Lists a record under its kernel, and a search also under its winner. Safe to repeat. */
  async index({ envelope, at }: GatewayRecord): Promise<void> {
    if (!envelope.kernel_id) return;
    const summary: RecordSummary = {
      gateway_record_id: envelope.gateway_record_id,
      operation: envelope.operation,
      correct: 'correct' in envelope.result ? envelope.result.correct : null,
      baseline_kernel_id: envelope.baseline_kernel_id ?? null,
      recorded_at: new Date(at).toISOString(),
    };
    const winner = 'best' in envelope.result ? envelope.result.best?.kernel_id : null;
    for (const kernel of new Set([envelope.kernel_id, winner ?? envelope.kernel_id])) {
      await this.store.create(`${this.run}.kernels.${kernel}.${envelope.gateway_record_id}`, { format: 1, summary });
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
    const entries = await this.store.list<{ summary: RecordSummary }>(`${this.run}.kernels.${kernel}`);
    return entries.map(({ summary }) => summary);
  }
}
