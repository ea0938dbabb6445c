import type { Conversation, Gap, Message } from '../api/types.ts';
import { type SeqRange, width } from '../format.ts';

/**
 * `buffered` waits behind a missing seq, `waiting` only for its turn. `gone` was erased or has expired.
 * `passed` and `more` stand for seqs that were not read, below and above the cursor.
 */
export type Kind = Message['status'] | 'buffered' | 'missing' | 'skipped' | 'gone' | 'passed' | 'more';

/** One stored message, or a stretch of seqs that have none and share a reason. */
export interface Run extends SeqRange {
  kind: Kind;
  message?: Message;
}

export const covers = (span: SeqRange, seq: number): boolean => span.fromSeq <= seq && seq <= span.toSeq;

function messageKind({ seq, status }: Message, { missing: [hole] }: Conversation): Kind {
  return status === 'waiting' && hole && hole.fromSeq < seq ? 'buffered' : status;
}

function absentKind(seq: number, { appliedSeq }: Conversation, gaps: Gap[]): Kind {
  if (seq > appliedSeq) return 'missing';
  return gaps.some((gap) => gap.status !== 'filled' && covers(gap, seq)) ? 'skipped' : 'gone';
}

/** Cuts a stretch with no messages wherever the reason can change. It may be 100,000 wide. */
function absentRuns(span: SeqRange, conversation: Conversation, gaps: Gap[]): Run[] {
  const edges = [
    span.fromSeq,
    conversation.appliedSeq + 1,
    ...[...gaps, ...conversation.missing].flatMap(({ fromSeq, toSeq }) => [fromSeq, toSeq + 1]),
  ];
  const starts = [...new Set(edges)].filter((seq) => covers(span, seq)).sort((a, b) => a - b);
  return starts.map((fromSeq, at) => ({
    fromSeq,
    toSeq: (starts[at + 1] ?? span.toSeq + 1) - 1,
    kind: absentKind(fromSeq, conversation, gaps),
  }));
}

/** Accounts for every seq of `span`, given all the messages stored in it, in seq order. */
export function runsOf(span: SeqRange, conversation: Conversation, messages: Message[], gaps: Gap[]): Run[] {
  const runs: Run[] = [];
  let fromSeq = span.fromSeq;
  for (const message of messages) {
    const { seq } = message;
    runs.push(...absentRuns({ fromSeq, toSeq: seq - 1 }, conversation, gaps));
    runs.push({ fromSeq: seq, toSeq: seq, kind: messageKind(message, conversation), message });
    fromSeq = seq + 1;
  }
  return [...runs, ...absentRuns({ fromSeq, toSeq: span.toSeq }, conversation, gaps)];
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

/** The first hole of a conversation and what lies around it, from its summary alone. */
export function outlineOf({ startSeq, appliedSeq, headSeq, missingCount, missing: [hole, next] }: Conversation): Run[] {
  if (!hole) return [];
  // The summary may leave out holes that are far from the cursor.
  const isOnlyHole = missingCount === width(hole);
  const bufferedTo = isOnlyHole ? headSeq : (next?.fromSeq ?? hole.toSeq + 1) - 1;
  const runs: Run[] = [
    { kind: 'passed', fromSeq: startSeq, toSeq: appliedSeq },
    { kind: 'waiting', fromSeq: appliedSeq + 1, toSeq: hole.fromSeq - 1 },
    { kind: 'missing', fromSeq: hole.fromSeq, toSeq: hole.toSeq },
    { kind: 'buffered', fromSeq: hole.toSeq + 1, toSeq: bufferedTo },
    { kind: 'more', fromSeq: bufferedTo + 1, toSeq: headSeq },
  ];
  return runs.filter(({ fromSeq, toSeq }) => fromSeq <= toSeq);
}
