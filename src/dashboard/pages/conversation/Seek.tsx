import type { VNode } from 'preact';
import { withQuery } from '../../api/http.ts';
import { conversationHref, seqIn } from '../../state/route.ts';
import { covers } from '../../strip/runs.ts';
import type { Excerpt } from './excerpt.ts';
import { reveal } from './marks.ts';

/** Moves through a conversation that is longer than one excerpt. */
export function Seek(excerpt: Excerpt): VNode | null {
  const { earlier, later } = excerpt;
  if (earlier === undefined && later === undefined) return null;
  const { conversationId } = excerpt.conversation;
  const atCursor = conversationHref(conversationId);
  const around = (near?: number): string | false => near !== undefined && withQuery(atCursor, { near });
  const links = [
    { label: 'Earlier', href: around(earlier) },
    { label: 'Later', href: around(later) },
    { label: 'At the cursor', href: (seqIn('seq') ?? seqIn('near')) !== undefined && atCursor },
  ];

  function goTo(seq: number): void {
    location.hash = conversationHref(conversationId, { fromSeq: seq, toSeq: seq });
    // The address may name this seq already, and then nothing is loaded.
    const run = excerpt.runs.find((run) => covers(run, seq));
    if (run) reveal(run);
  }

  return (
    <>
      {links.map(
        ({ label, href }) =>
          href && (
            <a key={label} class="button" href={href}>
              {label}
            </a>
          ),
      )}
      <form
        onSubmit={(event) => {
          event.preventDefault();
          goTo(Number(new FormData(event.currentTarget).get('seq')));
        }}
      >
        <input class="seek" name="seq" type="number" min={0} required aria-label="Go to seq" placeholder="Go to seq" />
      </form>
    </>
  );
}
