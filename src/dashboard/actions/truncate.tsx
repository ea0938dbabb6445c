import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { path } from '../api/http.ts';
import type { Conversation } from '../api/types.ts';
import { plural, width } from '../format.ts';
import { call } from '../state/session.ts';
import { Id } from '../ui/Id.tsx';
import { post, type Question } from './run.ts';
import { SeqField } from './SeqField.tsx';

/** How many messages are stored above `seq`. The list of holes may be cut short, and then this is the most. */
function storedAbove({ headSeq, missing, missingCount }: Conversation, seq: number): string {
  const holes = missing.reduce((sum, hole) => sum + Math.max(0, hole.toSeq - Math.max(hole.fromSeq - 1, seq)), 0);
  const isExact = missing.reduce((sum, hole) => sum + width(hole), 0) === missingCount;
  return `${isExact ? '' : 'Up to '}${plural(Math.max(0, headSeq - seq - holes), 'stored message')}`;
}

function Cut(conversation: Conversation): VNode {
  const { conversationId: id, appliedSeq, headSeq, missing } = conversation;
  // A wild seq stands beyond the widest hole.
  const widest = missing.toSorted((a, b) => width(b) - width(a))[0];
  const initial = widest ? widest.fromSeq - 1 : appliedSeq;
  const [after, setAfter] = useState(initial);
  return (
    <>
      <p>
        The head of <Id id={id} /> comes down from {headSeq}, and it stops waiting for anything above this seq.
      </p>
      <SeqField
        label="Keep through seq"
        name="after"
        initial={initial}
        min={appliedSeq}
        max={headSeq - 1}
        onChange={setAfter}
      />
      <p aria-live="polite">
        <strong>{storedAbove(conversation, after)}</strong> will be rejected, and not delivered.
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
      const afterSeq = Number(form.get('after'));
      const after = await post<Conversation>(path`v1/conversations/${id}/truncate`, { afterSeq });
      return { about: id, text: `The head is now ${after.headSeq}. What was stored above it is among the rejects.` };
    },
  };
}
