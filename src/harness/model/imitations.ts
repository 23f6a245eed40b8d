// What a scripted model answers besides conversations, so that retrieval and guardrails run with no provider.
import { hash } from 'node:crypto';
import type { Row } from '../evidence.ts';

/** A text, or its tokens. */
type Passage = string | number[];

/** By route. */
export const IMITATIONS: Record<string, (request: Row) => Row> = {
  '/embeddings': ({ model, input, dimensions, encoding_format }) => {
    const size = Number(dimensions ?? (String(model).endsWith('text-embedding-3-large') ? 3072 : 1536));
    const data = passagesIn(input).map((passage, index) => {
      const vector = vectorOf(passage, size);
      const embedding = encoding_format === 'base64' ? Buffer.from(vector.buffer).toString('base64') : [...vector];
      return { object: 'embedding', index, embedding };
    });
    return { object: 'list', model, data, usage: { prompt_tokens: 0, total_tokens: 0 } };
  },

  '/moderations': ({ model, input }) => ({
    id: 'modr-scripted',
    model: model ?? 'scripted',
    results: passagesIn(input).map(() => ({ flagged: false, categories: {}, category_scores: {} })),
  }),
};

function passagesIn(input: unknown): Passage[] {
  return (Array.isArray(input) && typeof input[0] !== 'number' ? input : [input]) as Passage[];
}

/** Passages lie close together if they share words. It knows nothing of meaning. */
function vectorOf(passage: Passage, size: number): Float32Array {
  const words = Array.isArray(passage) ? passage : passage.toLowerCase().match(/[\p{L}\p{N}]+/gu);
  const places = new Set((words ?? ['']).map((word) => hash('sha256', String(word), 'buffer').readUInt32BE() % size));
  const vector = new Float32Array(size);
  for (const place of places) vector[place] = 1 / Math.sqrt(places.size);
  return vector;
}
