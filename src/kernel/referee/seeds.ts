import { createHmac } from 'node:crypto';
import { randomHex } from '../../system/digest.ts';

/** One job's seeds. None comes twice, and one tells nothing of the next. */
export class Seeds {
  readonly secret = randomHex();
  readonly #given = new Set<number>();
  #count = 0;

  next(): number {
    const seed = createHmac('sha256', this.secret)
      .update(String(this.#count++))
      .digest()
      .readUInt32BE();
    if (this.#given.has(seed)) return this.next();
    this.#given.add(seed);
    return seed;
  }
}
