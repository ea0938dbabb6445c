import type { VNode } from 'preact';
import { GapActions } from '../../actions/gaps.tsx';
import { GAP_LISTS } from '../../api/gaps.ts';
import { withQuery } from '../../api/http.ts';
import type { Gap, Page } from '../../api/types.ts';
import { useGet } from '../../state/live.ts';
import { GapProgress } from '../../ui/GapProgress.tsx';
import { Section } from '../../ui/Layout.tsx';
import { List } from '../../ui/List.tsx';

const SHOWN = 3;

/** A conversation's late messages, which may lie far from the seqs that its transcript shows. */
export function OwnGaps({ id }: { id: string }): VNode | null {
  const { data } = useGet<Page<Gap>>(withQuery('v1/gaps', { ...GAP_LISTS.late, conversationId: id, limit: SHOWN }));
  if (!data?.items.length) return null;
  const all = withQuery('#/gaps', { status: 'late', conversation: id });
  return (
    <Section title="Late messages" note="Stored, but not delivered" tools={data.nextCursor && <a href={all}>All</a>}>
      <div class="card">
        <List rows={data.items}>
          {(gap) => (
            <li class="entry">
              <div class="entry-head">
                <GapProgress gap={gap} />
                <div class="buttons">
                  <GapActions gap={gap} />
                </div>
              </div>
            </li>
          )}
        </List>
      </div>
    </Section>
  );
}
