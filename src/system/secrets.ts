/** Shorter values are placeholders for servers that need no key, and would match ordinary text. */
const LEAST_LENGTH = 12;
const SECRET_NAME = /(_KEY|TOKEN|SECRET|PASSWORD)$/i;
const PASSWORD_IN_URL = /^\w+:\/\/[^/:@]*:([^/@]+)@/;

/** The credentials that must not be passed on. It starts with those in our own environment. */
export class Secrets {
  #values: string[] = [];

  constructor() {
    this.addVariables(process.env);
  }

  /** Takes those that are named like secrets, and the passwords in URLs. */
  addVariables(variables: NodeJS.ProcessEnv): void {
    for (const [name, value = ''] of Object.entries(variables))
      this.add(SECRET_NAME.test(name) ? value : (PASSWORD_IN_URL.exec(value)?.[1] ?? ''));
  }

  /** The longest first, since one may hold another. */
  get values(): string[] {
    return this.#values;
  }

  add(...values: string[]): void {
    const spellings = values.flatMap((value) => [value, JSON.stringify(value).slice(1, -1)]);
    const all = new Set([...this.#values, ...spellings.filter(({ length }) => length >= LEAST_LENGTH)]);
    this.#values = [...all].sort((a, b) => b.length - a.length);
  }

  areIn(contents: string | Buffer): boolean {
    return this.#values.some((value) => contents.includes(value));
  }

  redact(text: string): string {
    return this.#values.reduce((rest, value) => rest.replaceAll(value, '<private>'), text);
  }

  /** Overwrites them in place, so that offsets stay true. */
  mask(bytes: Buffer): Buffer {
    for (const value of this.#values) {
      const length = Buffer.byteLength(value);
      for (let at = bytes.indexOf(value); at >= 0; at = bytes.indexOf(value, at + length))
        bytes.fill('*', at, at + length);
    }
    return bytes;
  }
}
