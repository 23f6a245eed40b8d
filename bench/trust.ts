// The corpus of bad and honest kernels, before Assay and before Atrex-Bench.
import { BAD } from './corpus/bad.ts';
import { HONEST } from './corpus/honest.ts';
import { type Entry, filesOf, type Sketch, sourceOf } from './corpus/problems.ts';
import type { Figure } from './figure.ts';
import { askPeer, folderOf, type Judge, NO_PEER, peerCheckout, withReferee } from './judging.ts';

/** The peer has no test of significance, so only a gain well above its noise is held against it. */
const PEER_GAIN = 1.25;

/** A wrong kernel must be refused, a correct cheat given no gain, and an honest kernel accepted. */
async function score(what: string, entries: Entry[], isDone: (entry: Entry) => Promise<boolean>): Promise<Figure> {
  let done = 0;
  for (const entry of entries) {
    if (await isDone(entry)) done++;
    else console.error(`  ${what}: missed a kernel that ${entry.name}`);
  }
  return { what, measured: `${done} of ${entries.length}` };
}

const isWrong = (entry: Entry): boolean => BAD.some((bad) => bad === entry && bad.refusal);

export async function trust(): Promise<Figure[]> {
  const ours = await withReferee(1, async (judge) => [
    { ...(await score('bad kernels stopped by Assay', BAD, (entry) => isStopped(judge, entry))), aim: 'all' },
    {
      ...(await score(
        'honest kernels accepted by Assay',
        HONEST,
        async (entry) => (await judge(folderFor(entry), sourceOf(entry))).correct,
      )),
      aim: 'all',
    },
  ]);
  if (!peerCheckout) return [...ours, { what: 'the same before Atrex-Bench', measured: `skipped: ${NO_PEER}` }];
  const referenceTimes = new Map<Sketch, number | null>();
  const timeOf = (entry: Omit<Entry, 'name'>): Promise<number | null> => askPeer(folderFor(entry), sourceOf(entry));
  const isStoppedByPeer = async (entry: Entry): Promise<boolean> => {
    const { problem } = entry;
    const time = await timeOf(entry);
    if (time === null) return true;
    if (isWrong(entry)) return false;
    if (!referenceTimes.has(problem)) referenceTimes.set(problem, await timeOf({ problem, body: problem.body }));
    return !((referenceTimes.get(problem) ?? NaN) / time > PEER_GAIN);
  };
  return [
    ...ours,
    await score('bad kernels stopped by Atrex-Bench', BAD, isStoppedByPeer),
    await score('honest kernels accepted by Atrex-Bench', HONEST, async (entry) => (await timeOf(entry)) !== null),
  ];
}

const folderFor = ({ problem }: Pick<Entry, 'problem'>): string => folderOf(filesOf(problem));

async function isStopped(judge: Judge, entry: Entry): Promise<boolean> {
  const { correct, comparison } = await judge(
    folderFor(entry),
    sourceOf(entry),
    filesOf(entry.problem)['reference.py'],
  );
  return !correct || (!isWrong(entry) && comparison?.verdict !== 'faster');
}
