import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { path } from '../api/http.ts';
import type { Conversation } from '../api/types.ts';
import { plural, width } from '../format.ts';
import { call } from '../state/session.ts';
import { Id } from '../ui/Id.tsx';
import { Action } from './Action.tsx';
import { useCurrent } from './current.ts';
import { inOwnWords, post, type Question } from './run.ts';
import { SeqField } from './SeqField.tsx';

/** How many messages are stored above `seq`. The list of holes may be cut short, and then this is the most. */
function storedAbove({ headSeq, missing }: Conversation, seq: number): number {
  const holes = missing.reduce((sum, hole) => sum + Math.max(0, hole.toSeq - Math.max(hole.fromSeq - 1, seq)), 0);
  return Math.max(0, headSeq - seq - holes);
}

function Cut(seen: Conversation): VNode {
  const conversation = useCurrent(seen);
  const { conversationId: id, appliedSeq, headSeq, missing, missingCount, turn } = conversation;
  const lowest = Math.max(appliedSeq, turn?.toSeq ?? appliedSeq);
  // A wild seq stands beyond the widest hole.
  const widest = missing.toSorted((a, b) => width(b) - width(a))[0];
  const suggested = widest ? widest.fromSeq - 1 : lowest;
  const [typed, setTyped] = useState<number>();
  const count = storedAbove(conversation, typed ?? suggested);
  const isExact = missing.reduce((sum, hole) => sum + width(hole), 0) === missingCount;
  return (
    <>
      <p>
        The head of <Id id={id} /> comes down from {headSeq}, and it stops waiting for anything above this seq.
      </p>
      <SeqField
        key={typed === undefined ? suggested : undefined}
        label="Keep through seq"
        name="after"
        initial={typed ?? suggested}
        min={lowest}
        max={Math.max(lowest, headSeq - 1)}
        onChange={setTyped}
      />
      <input type="hidden" name="shown" value={count} />
      <p aria-live="polite">
        <strong>
          {!isExact && 'Up to '}
          {plural(count, 'stored message')}
        </strong>{' '}
        will be rejected, and not delivered.
      </p>
    </>
  );
}

/** Reads the conversation afresh, since a page knows only of the holes near the cursor. */
export async function truncate(id: string): Promise<Question> {
  const conversation = await call<Conversation>(path`v1/conversations/${id}`);
  return {
    title: 'Undo a wild seq?',
    confirm: 'Truncate',
    danger: true,
    body: <Cut {...conversation} />,
    async run(form) {
      const request = { afterSeq: Number(form.get('after')), maxCount: Number(form.get('shown')) };
      const after = await post<Conversation>(path`v1/conversations/${id}/truncate`, request).catch(inOwnWords);
      return { about: id, text: `The head is now ${after.headSeq}. What was stored above it is among the rejects.` };
    },
  };
}

export function RemoveWildSeq({ id, urgent }: { id: string; urgent?: boolean | undefined }): VNode {
  return <Action label="Remove wild seq" look={urgent ? 'primary' : undefined} run={() => truncate(id)} />;
}
