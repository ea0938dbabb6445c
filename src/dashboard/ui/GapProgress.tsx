import type { ComponentChildren, VNode } from 'preact';
import { RANGES_LISTED } from '../api/gaps.ts';
import type { Gap } from '../api/types.ts';
import { capital, count, type SeqRange, seqList, seqs } from '../format.ts';

/** A list has only a gap's first ranges. */
const listed = (ranges: SeqRange[]): string =>
  seqList(ranges, RANGES_LISTED) + (ranges.length < RANGES_LISTED ? '' : ' (the conversation shows any others)');

const REPLAYS = { waiting: 'its replay has not gone through yet', failed: 'its replay has failed' };

/** One line on what has become of a gap's seqs. */
export function GapProgress({ gap, children }: { gap: Gap; children?: ComponentChildren }): VNode {
  const { status, awaiting, lost, undelivered, late } = gap;
  const isSettled = awaiting.length + lost.length + undelivered.length === 0;
  return (
    <span class="details phrases">
      {isSettled && <b>{capital(seqs(gap))}</b>}
      {status === 'filled' && <span>everything arrived in the end</span>}
      {awaiting.length > 0 && <b>Waiting for {listed(awaiting)}</b>}
      {gap.missingBehind > 0 && <span>{count(gap.missingBehind)} more missing behind it</span>}
      {gap.looksWild && <b>The seq beyond it looks wild</b>}
      {lost.length > 0 && <b>Went on without {listed(lost)}</b>}
      {undelivered.length > 0 && <b>Not delivered: {listed(undelivered)}</b>}
      {late > 0 && (
        <span>
          {count(late)} came late
          {gap.replay ? `, and ${REPLAYS[gap.replay]}` : undelivered.length === 0 && ', and nothing is left to replay'}
        </span>
      )}
      {isSettled && status !== 'filled' && late === 0 && <span>nothing is outstanding</span>}
      {gap.dismissed && <span>dismissed</span>}
      {children}
    </span>
  );
}
