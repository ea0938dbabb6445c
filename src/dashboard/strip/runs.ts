import type { Conversation, Fate, Message } from '../api/types.ts';
import type { SeqRange } from '../format.ts';

/**
 * The server's fates, of which `lost` is shown as `skipped` and `erased` as `gone`. `buffered` waits behind a missing
 * seq, `waiting` only for its turn. `passed` and `more` stand for seqs that were not read, below and above the cursor.
 */
export type Kind = Exclude<Fate['fate'], 'lost' | 'erased'> | 'skipped' | 'gone' | 'buffered' | 'passed' | 'more';

/** One stored message, or a stretch of seqs that share a fate. */
export interface Run extends SeqRange {
  kind: Kind;
  gapId?: string | null;
  message?: Message;
}

export const covers = (span: SeqRange, seq: number): boolean => span.fromSeq <= seq && seq <= span.toSeq;

function kindOf({ fate, fromSeq }: Fate, { missing: [hole] }: Conversation): Kind {
  if (fate === 'lost') return 'skipped';
  if (fate === 'erased') return 'gone';
  return fate === 'waiting' && hole && hole.fromSeq < fromSeq ? 'buffered' : fate;
}

/** Gives each of `messages`, which are in seq order, a run of its own within its fate. */
export function runsOf(conversation: Conversation, fates: Fate[], messages: Message[]): Run[] {
  return fates.flatMap((fate) => {
    const shared = { kind: kindOf(fate, conversation), gapId: fate.gapId };
    // The fates are read last, so they know of an erase that the messages do not.
    const stored = shared.kind === 'gone' ? [] : messages.filter(({ seq }) => covers(fate, seq));
    const runs: Run[] = [];
    let fromSeq = fate.fromSeq;
    for (const message of stored) {
      const { seq } = message;
      runs.push({ ...shared, fromSeq, toSeq: seq - 1 }, { ...shared, fromSeq: seq, toSeq: seq, message });
      fromSeq = seq + 1;
    }
    return [...runs, { ...shared, fromSeq, toSeq: fate.toSeq }].filter((run) => run.fromSeq <= run.toSeq);
  });
}

/** Adds what lies before and after `runs`, so that the strip spans the whole conversation. */
export function wholeOf({ startSeq, appliedSeq, headSeq }: Conversation, runs: Run[]): Run[] {
  const unread = (fromSeq: number, toSeq: number): Run[] => [
    { kind: 'passed', fromSeq, toSeq: Math.min(toSeq, appliedSeq) },
    { kind: 'more', fromSeq: Math.max(fromSeq, appliedSeq + 1), toSeq },
  ];
  const [first, last] = [runs[0]?.fromSeq ?? headSeq + 1, runs.at(-1)?.toSeq ?? headSeq];
  const all = [...unread(startSeq, first - 1), ...runs, ...unread(last + 1, headSeq)];
  return all.filter(({ fromSeq, toSeq }) => fromSeq <= toSeq);
}
