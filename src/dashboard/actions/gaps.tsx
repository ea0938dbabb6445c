import { path, withQuery } from '../api/http.ts';
import type { Conversation, Gap, Page } from '../api/types.ts';
import { plural, seqs, width } from '../format.ts';
import { call } from '../state/session.ts';
import { Id } from '../ui/Id.tsx';
import { type Outcome, post, type Question } from './run.ts';
import { SeqField } from './SeqField.tsx';

export function skipGap(gap: Gap): Question {
  const { fromSeq, toSeq } = gap;
  return {
    title: `Skip ${seqs(gap)}?`,
    confirm: 'Skip',
    danger: true,
    body: (
      <>
        <p>
          <Id id={gap.conversationId} /> goes on without {plural(gap.missing, 'missing message')}, and the handler is
          told so. Whatever arrives later is stored as late, and is delivered only if you replay it.
        </p>
        {width(gap) > 1 && (
          <SeqField label="Skip through seq" name="through" initial={toSeq} min={fromSeq} max={toSeq} />
        )}
      </>
    ),
    async run(form) {
      const throughSeq = Number(form.get('through') ?? toSeq);
      await post(path`v1/gaps/${gap.id}/skip`, throughSeq < toSeq ? { throughSeq } : {});
      return { about: gap.conversationId, text: `Skipped ${seqs({ fromSeq, toSeq: throughSeq })}.` };
    },
  };
}

/** A conversation names its gap but not the range, which the question has to state. */
export async function skipGapOf({ conversationId }: Conversation): Promise<Outcome> {
  const query = { conversationId, status: 'open', limit: 1 };
  const [gap] = (await call<Page<Gap>>(withQuery('v1/gaps', query))).items;
  if (gap) return skipGap(gap);
  return { about: conversationId, text: 'That gap has closed already.' };
}
