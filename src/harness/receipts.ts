import { gunzipSync, gzipSync } from 'node:zlib';
import type { Store } from '../bus/store.ts';
import { decodeText } from '../system/files.ts';
import type { Receipt, Summary } from './receipt.ts';
import { summaryOf } from './trial.ts';

const MAX_IN_A_BATCH = 50;
const MAX_REASON_LENGTH = 300;

type Batch = { format: 1; blob: string; summaries: Summary[] };

/** The receipts of one suite, in the store. They go in batches, since a write waits for the disk. */
export class Receipts {
  readonly #pending: Receipt[] = [];
  #batches = 0;

  constructor(
    private readonly store: Store,
    private readonly key: string,
  ) {}

  add(receipt: Receipt): void {
    this.#pending.push(receipt);
  }

  /** `attempt` keeps this node's batches apart from an earlier one's. */
  async flush(attempt: string): Promise<void> {
    while (this.#pending.length) {
      const receipts = this.#pending.splice(0, MAX_IN_A_BATCH);
      const key = `receipts.${this.key}.${attempt}.${this.#batches++}`;
      const blob = await this.store.putBlob(gzipSync(JSON.stringify(receipts), { level: 1 }));
      await this.store.create<Batch>(key, { format: 1, blob, summaries: receipts.map(summaryOf).map(shortened) });
    }
  }

  /** By scenario. If two nodes graded one, the first receipt stands. */
  async summaries(): Promise<Map<string, Summary>> {
    const all = (await this.store.list<Batch>(`receipts.${this.key}`)).flatMap(({ summaries }) => summaries);
    return new Map(all.reverse().map((summary) => [summary.scenario, summary]));
  }

  async *whole(): AsyncGenerator<Receipt> {
    const seen = new Set<string>();
    for (const { blob } of await this.store.list<Batch>(`receipts.${this.key}`)) {
      const receipts: Receipt[] = JSON.parse(decodeText(gunzipSync((await this.store.getBlob(blob)) as Uint8Array)));
      for (const receipt of receipts) if (seen.size < seen.add(receipt.scenario).size) yield receipt;
    }
  }
}

function shortened(summary: Summary): Summary {
  return {
    ...summary,
    sub_goals: summary.sub_goals.map((goal) => ({ ...goal, reason: goal.reason.slice(0, MAX_REASON_LENGTH) })),
  };
}
