import type { Readable } from 'node:stream';

/** The end of what streams have carried. */
export class Tail {
  text = '';

  constructor(private readonly length: number) {}

  add(text: string): void {
    this.text = (this.text + text).slice(-this.length);
  }

  follow(...streams: Readable[]): this {
    for (const stream of streams) stream.on('data', (chunk) => this.add(String(chunk)));
    return this;
  }
}
