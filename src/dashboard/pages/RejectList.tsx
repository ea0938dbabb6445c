import type { VNode } from 'preact';
import { RejectActions } from '../actions/rejects.tsx';
import type { Reject } from '../api/types.ts';
import { route } from '../state/route.ts';
import { ConversationLink } from '../ui/ConversationLink.tsx';
import { Json } from '../ui/Json.tsx';
import { List } from '../ui/List.tsx';
import { Sentence } from '../ui/Sentence.tsx';
import { Ago } from '../ui/Time.tsx';

function Entry({ reject }: { reject: Reject }): VNode {
  const { id, code, conversationId, payloadEncoding } = reject;
  const isLinked = route.value.section === 'rejects' && route.value.id === id;
  return (
    <li class="entry" aria-current={isLinked ? 'location' : undefined}>
      <div class="entry-head">
        <code class="badge warn">{code}</code>
        <span class="details">
          {conversationId !== null && (
            <span>
              <ConversationLink id={conversationId} />
            </span>
          )}
          <Ago at={reject.receivedAt} />
          {payloadEncoding === 'base64' && <span>bytes, shown as base64</span>}
        </span>
        <div class="buttons">
          <RejectActions reject={reject} />
        </div>
      </div>
      <p>
        <Sentence text={reject.message} />
      </p>
      <div class="payload">
        <Json json={reject.payload} />
      </div>
    </li>
  );
}

export function RejectList({ rows }: { rows: Reject[] }): VNode {
  return <List rows={rows}>{(reject) => <Entry reject={reject} />}</List>;
}
