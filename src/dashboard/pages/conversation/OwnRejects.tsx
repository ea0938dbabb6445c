import type { VNode } from 'preact';
import { withQuery } from '../../api/http.ts';
import type { Page, Reject } from '../../api/types.ts';
import { useGet } from '../../state/live.ts';
import { Section } from '../../ui/Layout.tsx';
import { RejectList } from '../RejectList.tsx';

const SHOWN = 3;

/** A conversation's newest rejects. They may be all that there is of it. */
export function OwnRejects({ id }: { id: string }): VNode | null {
  const { data } = useGet<Page<Reject>>(withQuery('v1/rejects', { conversationId: id, order: 'newest', limit: SHOWN }));
  if (!data?.items.length) return null;
  const all = withQuery('#/rejects', { conversation: id });
  return (
    <Section
      title="Rejects"
      note="Not accepted, so not in the transcript"
      tools={data.nextCursor && <a href={all}>All its rejects</a>}
    >
      <div class="card">
        <RejectList rows={data.items} />
      </div>
    </Section>
  );
}
