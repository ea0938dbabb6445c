import type { VNode } from 'preact';
import { path, withQuery } from '../api/http.ts';
import type { Page, Upcoming } from '../api/types.ts';
import { useGet } from '../state/live.ts';
import { Badge } from '../ui/Badge.tsx';
import { ConversationLink } from '../ui/ConversationLink.tsx';
import { Json } from '../ui/Json.tsx';
import { Countdown } from '../ui/Time.tsx';

const SHOWN = 20;

function Entry({ kind, conversationId, dueAt, orderValue, source, body }: Upcoming): VNode {
  return (
    <li class="entry">
      <div class="entry-head">
        <Badge word={kind === 'held' ? 'sorting' : kind} />
        <span class="details">
          <span>
            <ConversationLink id={conversationId} />
          </span>
          <span>
            goes <Countdown at={dueAt} />
          </span>
          {kind === 'held' && <span>ordered by {JSON.stringify(orderValue)}</span>}
          {source !== null && (
            <span>
              emitted by <ConversationLink id={source} />
            </span>
          )}
        </span>
      </div>
      <div class="payload">
        <Json json={body} />
      </div>
    </li>
  );
}

/** The events of a stream, or of one of its keys, that have no seq yet. */
export function UpcomingList({ stream, only }: { stream: string; only?: string }): VNode | null {
  const { data } = useGet<Page<Upcoming>>(withQuery(path`v1/streams/${stream}/upcoming`, { key: only, limit: SHOWN }));
  if (!data?.items.length) return null;
  return (
    <ul class="list" aria-label="Held and delayed events">
      {data.items.map((event) => (
        <Entry key={JSON.stringify(event)} {...event} />
      ))}
      {data.items.length === SHOWN && <li class="entry hole">Only the first {SHOWN} are shown.</li>}
    </ul>
  );
}
