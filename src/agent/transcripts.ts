import { InputError } from '../system/errors.ts';
import { Folder } from '../system/folder.ts';
import type { Adapter, Place } from './adapter.ts';
import { JsonLines } from './json-lines.ts';

/** The files in which an agent keeps one conversation. */
export class Transcripts {
  readonly #followed = new Map<string, { offset: number; lines: JsonLines | null }>();

  private constructor(
    readonly folder: Folder,
    private readonly find: (conversation: string) => Promise<string[]>,
  ) {}

  static async of({ transcripts }: Adapter, place: Place): Promise<Transcripts> {
    const root = transcripts?.root(place) ?? place.home;
    // A confined Agent may have put a link to another folder in the way.
    const folder = await (place.isConfined ? (await Folder.at(place.home)).inner(root) : Folder.at(root));
    return new Transcripts(folder, async (conversation) => transcripts?.list(place, conversation) ?? []);
  }

  async list(conversation: string | null): Promise<string[]> {
    return conversation ? this.find(conversation).catch(() => []) : [];
  }

  /** What is there now has been read by earlier Sessions. */
  async skipToEnd(conversation: string | null): Promise<void> {
    for (const path of await this.list(conversation)) {
      const offset = await this.folder.reading(path, async (file) => (await file.stat()).size).catch(() => 0);
      this.#followed.set(path, { offset, lines: null });
    }
  }

  /** Reads what has been added since the last call. */
  async follow(
    conversation: string | null,
    onLine: (line: unknown, path: string) => void,
    onGap: (reason: string) => void,
  ): Promise<void> {
    for (const path of await this.list(conversation)) {
      if (!path.endsWith('.jsonl')) continue;
      const followed = this.#followed.get(path) ?? { offset: 0, lines: null };
      this.#followed.set(path, followed);
      followed.lines ??= new JsonLines((line) => onLine(line, path), onGap);
      await this.folder
        .reading(path, async (file) => {
          const { size } = await file.stat();
          if (size < followed.offset) {
            onGap('a transcript was rewritten');
            followed.offset = size;
          }
          if (size === followed.offset) return;
          for await (const bytes of file.createReadStream({
            start: followed.offset,
            end: size - 1,
            autoClose: false,
          })) {
            followed.offset += bytes.length;
            followed.lines?.push(bytes);
          }
        })
        .catch((error: unknown) =>
          error instanceof InputError ? onGap('a transcript could not be read') : Promise.reject(error),
        );
    }
  }
}
