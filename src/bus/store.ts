/** Durable storage, as the rest of Assay sees it. Nothing in it ever changes once written. */
export type Store = {
  /** Returns the digest by which the bytes can be read back. */
  putBlob(bytes: Uint8Array): Promise<string>;
  getBlob(digest: string): Promise<Uint8Array | null>;
  /** Keys are subject tokens joined by dots. The first writer wins; returns what the key now holds. */
  create<T>(key: string, value: T): Promise<T>;
  get<T>(key: string): Promise<T | null>;
  /** The values under `prefix.`, oldest first. */
  list<T>(prefix: string): Promise<T[]>;
};
