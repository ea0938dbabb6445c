import type { SeqRange } from '../../format.ts';
import { seqIn } from '../../state/route.ts';

/** The seqs that the link to this page names. */
export function markedSeqs(): SeqRange | undefined {
  const fromSeq = seqIn('seq');
  return fromSeq === undefined ? undefined : { fromSeq, toSeq: Math.max(fromSeq, seqIn('to') ?? fromSeq) };
}

export const lineId = (run: SeqRange): string => `seq-${run.fromSeq}`;

/** Takes the view and the keyboard to a run's line in the transcript. */
export function reveal(run: SeqRange): void {
  const line = document.getElementById(lineId(run));
  line?.focus({ preventScroll: true });
  line?.scrollIntoView({ block: 'center' });
}
