import type { Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';

/** The end of what streams have carried. */
export class Tail {
  #text = '';

  constructor(private readonly length: number) {}

  get text(): string {
    return this.#text.slice(-this.length);
  }

  add(text: string): void {
    this.#text += text;
    if (this.#text.length > 2 * this.length) this.#text = this.text;
  }

  clear(): void {
    this.#text = '';
  }

  /** Their other readers still get bytes. */
  follow(...streams: Readable[]): this {
    for (const stream of streams) {
      const decoder = new StringDecoder();
      stream.on('data', (chunk) => this.add(decoder.write(chunk)));
    }
    return this;
  }
}
