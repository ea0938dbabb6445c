import type { ComponentChildren, VNode } from 'preact';
import type { Gap } from '../api/types.ts';
import { capital, count, seqList, seqs } from '../format.ts';

/** One line on what has become of a gap's seqs. */
export function GapProgress({ gap, children }: { gap: Gap; children?: ComponentChildren }): VNode {
  const { status, awaiting, lost, undelivered, late } = gap;
  const isSettled = awaiting.length + lost.length + undelivered.length === 0;
  return (
    <span class="details phrases">
      {isSettled && <b>{capital(seqs(gap))}</b>}
      {status === 'filled' && <span>everything arrived in the end</span>}
      {awaiting.length > 0 && <b>Waiting for {seqList(awaiting)}</b>}
      {lost.length > 0 && <b>Went on without {seqList(lost)}</b>}
      {undelivered.length > 0 && <b>Not delivered: {seqList(undelivered)}</b>}
      {late > 0 && (
        <span>
          {count(late)} came late{undelivered.length === 0 && ', and nothing is left to replay'}
        </span>
      )}
      {isSettled && status !== 'filled' && late === 0 && <span>nothing is outstanding</span>}
      {gap.dismissed && <span>dismissed</span>}
      {children}
    </span>
  );
}
