// Keeps what a source answered in one trial, and answers from that later.
import { isDeepStrictEqual } from 'node:util';
import { Secrets } from '../../system/secrets.ts';
import { Fault } from '../fault.ts';
import { withoutSecrets } from './clean.ts';
import { describeDifferences } from './difference.ts';
import { Matcher, type Volatile } from './matcher.ts';
import { type Exchange, type Label, type Recorded, readRecording, writeRecording } from './recording-file.ts';
import { nameOf } from './routes.ts';
import { isTransient, type ModelRequest, type Source } from './source.ts';

/** `isSpare` if the asker did not get a reply out of it, so that a replay can begin at the retry. */
type Taken = { exchange: Exchange; isSpare: boolean };

/** A recorded error would only come again. */
const NO_RETRY = { 'retry-after': '0', 'x-should-retry': 'false' };

/** For one trial. */
export function recording(source: Source, label: Label): { source: Source; save(path: string): Promise<void> } {
  const taken: Promise<Taken | null>[] = [];
  return {
    source: {
      defaultModel: (speaker) => source.defaultModel(speaker),
      answer(request) {
        const { speaker, route, body } = request;
        const answering = source.answer(request);
        const noting = answering.then((answer) => ({
          exchange: { speaker, route: nameOf(route), request: body, status: answer.status, response: answer.body },
          isSpare: isTransient(answer) || (request.isAbandoned?.() ?? false),
        }));
        taken.push(noting.catch(() => null));
        return answering;
      },
    },
    async save(path) {
      const all = (await Promise.all(taken)).filter((one) => one !== null);
      const isRetried = ({ exchange }: Taken, index: number): boolean =>
        all.slice(index + 1).some((later) => isDeepStrictEqual(later.exchange.request, exchange.request));
      const kept = all.filter((one, index) => !(one.isSpare && isRetried(one, index)));
      const secrets = new Secrets();
      await writeRecording(
        path,
        label,
        kept.map(({ exchange }) => withoutSecrets(exchange, secrets)),
      );
    },
  };
}

/** For one trial. Null if there is no such file; throws InputError if it is damaged. */
export async function replaying(path: string, volatile: Volatile): Promise<(Source & { label: Label }) | null> {
  const file = await readRecording(path);
  if (!file) return null;
  const { label, exchanges } = file;
  const matcher = new Matcher(volatile);
  const unused = new Set(exchanges);

  function find(among: Iterable<Recorded>, request: ModelRequest): Recorded | undefined {
    for (const one of among) if (isLike(one, request) && matcher.accept(one.request, request.body)) return one;
    return undefined;
  }

  function whyNot(request: ModelRequest): string {
    const { speaker, route, body } = request;
    const ranked = exchanges
      .filter((one) => isLike(one, request))
      .map((one) => ({ line: one.line, isUsed: !unused.has(one), differences: matcher.differences(one.request, body) }))
      .sort((a, b) => a.differences.length - b.differences.length || Number(a.isUsed) - Number(b.isUsed));
    const [nearest] = ranked;
    if (!nearest)
      return `${path} has no request of the ${speaker} to ${nameOf(route)}. Record it with --record missing.`;
    if (!nearest.differences.length)
      return `The ${speaker} made the request on line ${nearest.line} of ${path} more often than was recorded. See --record missing.`;
    return `The ${speaker}'s request is not in ${path}. If the agent has changed, run with --record missing. It differs from the nearest, on line ${nearest.line}:\n${describeDifferences(nearest.differences)}`;
  }

  return {
    label,
    defaultModel(speaker) {
      const first = exchanges.find((one) => one.speaker === speaker);
      return first ? `${first.route.split('/')[0]}/${first.request.model}` : 'openai/unrecorded';
    },
    async answer(request) {
      // An error that stood, or anything but a conversation, would come out the same again.
      const repeatable = (): Recorded[] => exchanges.filter(({ status }) => status !== 200 || !request.chat);
      const found = find(unused, request) ?? find(repeatable(), request);
      if (!found) throw new Fault('model', 'not_recorded', whyNot(request));
      unused.delete(found);
      return { status: found.status, body: matcher.refreshed(found.response), headers: NO_RETRY };
    },
  };
}

function isLike(recorded: Recorded, { speaker, route }: ModelRequest): boolean {
  return recorded.speaker === speaker && recorded.route === nameOf(route);
}
