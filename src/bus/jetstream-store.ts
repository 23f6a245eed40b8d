import { type ObjectStore, Objm } from '@nats-io/obj';
import { digestOf } from '../system/digest.ts';
import { InfrastructureError } from '../system/errors.ts';
import type { Link } from './link.ts';
import type { Store } from './store.ts';
import { Table } from './table.ts';

export async function openStore(link: Link): Promise<Store> {
  const blobs: ObjectStore = await link.persist(() => new Objm(link.js).create('assay-blobs'));
  const records = new Table<unknown>(link, 'records');

  return {
    async putBlob(bytes) {
      const name = digestOf(bytes);
      await link.persist(async () => (await blobs.info(name)) ?? blobs.putBlob({ name }, bytes));
      return name;
    },
    async getBlob(digest) {
      const bytes = await link.persist(() => blobs.getBlob(digest));
      if (bytes && digestOf(bytes) !== digest) throw new InfrastructureError(`stored blob ${digest} is corrupt`);
      return bytes;
    },
    create: <T>(key: string, value: T) =>
      link.persist(async () => {
        if (await records.swap(key, value, 0)) return value;
        const first = await records.get(key);
        if (!first) throw new Error(`${key} is still being written`);
        return first.value as T;
      }),
    get: async <T>(key: string) => ((await link.persist(() => records.get(key)))?.value as T) ?? null,
    list: async <T>(prefix: string) => {
      const rows = await link.persist(() => records.scan(`${prefix}.>`));
      return rows.map(({ value }) => value as T);
    },
  };
}
