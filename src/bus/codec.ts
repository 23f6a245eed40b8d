import { Packr } from 'msgpackr';

// Plain MessagePack that any decoder reads. `undefined` comes back as `null`, so keep stored values JSON-shaped.
const packr = new Packr({ useRecords: false, encodeUndefinedAsNil: true, variableMapSize: true });

export function encode(value: unknown): Uint8Array {
  return packr.pack(value);
}

export function decode<T>(bytes: Uint8Array): T {
  return packr.unpack(bytes) as T;
}
