const MAX_LINE_BYTES = 2 ** 23;
const NEWLINE = 10;

/** Reads JSON lines from bytes as they come, in bounded memory. Lines of other text are passed over. */
export class JsonLines {
  #parts: Buffer[] = [];
  #length = 0;

  constructor(
    private readonly onValue: (value: unknown) => void,
    private readonly onGap: (reason: string) => void,
  ) {}

  push(bytes: Buffer): void {
    let start = 0;
    for (let end = bytes.indexOf(NEWLINE); end >= 0; end = bytes.indexOf(NEWLINE, start)) {
      this.#keep(bytes.subarray(start, end));
      this.endLine();
      start = end + 1;
    }
    this.#keep(bytes.subarray(start));
  }

  endLine(): void {
    const line = Buffer.concat(this.#parts).toString();
    if (this.#length > MAX_LINE_BYTES) this.onGap('a line of over 8 MiB was left out');
    this.#parts = [];
    this.#length = 0;
    if (!line.startsWith('{')) return;
    let value: unknown;
    try {
      value = JSON.parse(line);
    } catch {
      this.onGap('a line was cut short or garbled');
      return;
    }
    this.onValue(value);
  }

  #keep(part: Buffer): void {
    this.#length += part.length;
    if (this.#length > MAX_LINE_BYTES) this.#parts = [];
    else this.#parts.push(part);
  }
}
